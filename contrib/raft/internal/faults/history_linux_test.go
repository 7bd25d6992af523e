package faults

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

type opKind string

// The first seven are on registers, whose values are never empty and never written twice.
const (
	opGet            opKind = "get"
	opPut            opKind = "put"
	opDelete         opKind = "delete"
	opAppend         opKind = "append"
	opPutIfAbsent    opKind = "put if absent"
	opCompareAndSwap opKind = "compare and swap"
	opExchange       opKind = "exchange" // a transaction that reads and then puts
	opTransfer       opKind = "transfer" // moves 1 from the account Key to the account Value, in another keyspace
	opAudit          opKind = "audit"    // sums the accounts of each keyspace
	opLease          opKind = "lease"    // tries to take it, and reads who has it
)

type Input struct {
	Kind            opKind
	Key, Value, Old string
}

type ending int

const (
	unknown  ending = iota // it may take effect, at any later time
	failed                 // it must never take effect
	answered               // it has
)

type Output struct {
	End           ending
	Value         string
	Stored        bool
	Expiry        time.Time
	Debit, Credit int
}

// A history is what the clients have seen.
type history struct {
	began time.Time

	mu        sync.Mutex
	ends      [answered + 1]int
	registers map[string][]porcupine.Operation
	transfers [answered + 1]int
	leases    map[string]time.Time // the expiry that each holder was seen with
	anomalies []error
}

func newHistory() *history {
	return &history{began: time.Now(), registers: map[string][]porcupine.Operation{}, leases: map[string]time.Time{}}
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

func (h *history) counts() [answered + 1]int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ends
}

func (h *history) record(client int, called int64, in Input, out Output) {
	op := porcupine.Operation{ClientId: client, Input: in, Output: out, Call: called, Return: h.now()}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ends[out.End]++
	switch {
	case in.Kind == opTransfer:
		h.transfers[out.End]++
	case in.Kind == opAudit:
		if out.Debit+out.Credit != 0 {
			h.anomalies = append(h.anomalies, fmt.Errorf("an audit saw debits of %d and credits of %d", out.Debit, out.Credit))
		}
	case in.Kind == opLease:
		if seen, ok := h.leases[out.Value]; ok && !seen.Equal(out.Expiry) {
			h.anomalies = append(h.anomalies, fmt.Errorf("the lease of %s ends both at %v and at %v", out.Value, seen, out.Expiry))
		} else if out.Value != "" {
			h.leases[out.Value] = out.Expiry
		}
	case out.End == unknown && in.Kind != opGet:
		op.Return = math.MaxInt64
		fallthrough
	case out.End == answered:
		h.registers[in.Key] = append(h.registers[in.Key], op)
	}
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		value, in, out := state.(string), input.(Input), output.(Output)
		switch in.Kind {
		case opGet:
			return out.Value == value, value
		case opExchange:
			return out.End == unknown || out.Value == value, in.Value
		case opAppend:
			return true, value + in.Value
		case opDelete:
			return true, ""
		case opPutIfAbsent, opCompareAndSwap:
			met := value == in.Old && (value == "") == (in.Kind == opPutIfAbsent)
			if met {
				value = in.Value
			}
			return out.End == unknown || out.Stored == met, value
		}
		return true, in.Value
	},
}

var errNotLinearizable = errors.New("the history is not linearizable")

// checkRegisters may be called once the clients have stopped.
func (h *history) checkRegisters() error {
	for _, key := range slices.Sorted(maps.Keys(h.registers)) {
		switch ops := h.registers[key]; porcupine.CheckOperationsTimeout(register, ops, hangLimit) {
		case porcupine.Illegal:
			var text []byte
			for _, op := range ops {
				in, out := op.Input.(Input), op.Output.(Output)
				text = fmt.Appendf(text, "\n%v to %v, client %d: %s %q %q gave %q %v",
					time.Duration(op.Call), time.Duration(op.Return), op.ClientId, in.Kind, in.Old, in.Value, out.Value, out.Stored)
			}
			return fmt.Errorf("register %s: %w:%s", key, errNotLinearizable, text)
		case porcupine.Unknown:
			return fmt.Errorf("register %s: the check of %d operations did not end", key, len(ops))
		}
	}
	return nil
}

// check takes the last audit.
func (h *history) check(audit Output) error {
	if least := h.transfers[answered]; audit.Credit < least || audit.Credit > least+h.transfers[unknown] {
		h.anomalies = append(h.anomalies, fmt.Errorf("%d transfers took effect, but %d were answered and %d may have been made", audit.Credit, least, h.transfers[unknown]))
	}
	ends := slices.SortedFunc(maps.Values(h.leases), time.Time.Compare)
	for i := 1; i < len(ends); i++ {
		if ends[i].Sub(ends[i-1]) < leaseTTL {
			h.anomalies = append(h.anomalies, fmt.Errorf("the lease had two holders at once, until %v and %v", ends[i-1], ends[i]))
		}
	}
	return errors.Join(errors.Join(h.anomalies...), h.checkRegisters())
}
