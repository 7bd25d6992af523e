package trial

import (
	"encoding/binary"
	"strconv"

	"github.com/winnow/winnow/bench/internal/driver"
)

// groupedKeys are keys in groups that share a prefix. Groups take turns to have text keys, as
// "user:1234:email", and binary keys of a tag and two numbers. Only even owners have a group,
// so the prefix of an odd one is empty and lies between stored ones.
type groupedKeys struct{}

var groupFields = [...]string{"address", "avatar", "cart", "email", "last-seen", "name", "plan", "settings"}

const groupSize = uint64(len(groupFields))

// A keyForm is text or binary.
type keyForm uint64

const (
	textForm keyForm = iota
	binaryForm
	forms = 2
)

func (f keyForm) appendPrefix(dst []byte, owner uint64) []byte {
	if f == textForm {
		return append(strconv.AppendUint(append(dst, "user:"...), owner, 10), ':')
	}
	const tag = 1
	return binary.BigEndian.AppendUint64(append(dst, tag), owner)
}

// appendEnd appends the first key past the prefix.
func (f keyForm) appendEnd(dst []byte, owner uint64) []byte {
	if f == binaryForm {
		return f.appendPrefix(dst, owner+1)
	}
	dst = f.appendPrefix(dst, owner)
	dst[len(dst)-1]++
	return dst
}

func groupOf(record uint64) (form keyForm, owner uint64) {
	group := record / groupSize
	return keyForm(group % forms), group / forms * 2
}

func (groupedKeys) Append(dst []byte, record uint64) []byte {
	form, owner := groupOf(record)
	dst = form.appendPrefix(dst, owner)
	if form == textForm {
		return append(dst, groupFields[record%groupSize]...)
	}
	const odd = 0x9e3779b97f4a7c15 // spreads the second field, and keeps it distinct
	return binary.BigEndian.AppendUint64(dst, record*odd)
}

func (k groupedKeys) AppendMissing(dst []byte, record uint64) []byte {
	return append(k.Append(dst, record), 0)
}

// listGroup expects n keys under an owner's prefix.
func (w *worker) listGroup(form keyForm, owner uint64, n int) {
	w.key = form.appendPrefix(w.key[:0], owner)
	w.value = form.appendEnd(w.value[:0], owner)
	w.list(w.key, w.value, n)
}

func listStoredGroup(w *worker) int {
	first := w.uniform() / groupSize * groupSize
	form, owner := groupOf(first)
	w.listGroup(form, owner, min(int(groupSize), w.data.count-int(first)))
	return 1
}

func (f keyForm) listEmptyGroup(w *worker) int {
	_, owner := groupOf(w.uniform())
	w.listGroup(f, owner+1, 0)
	return 1
}

// runPrefixes gives no engine a rule for the prefixes.
func (r *runner) runPrefixes() error {
	const store = "prefixes"
	r.data = generate(r.Scenario, groupedKeys{})
	if err := r.open(store, false); err != nil {
		return err
	}
	if ok, err := offers[driver.Lister](r); err != nil || !ok {
		return err
	}
	return inOrder(r.fillUntimed, r.settle, r.listStoredGroups, r.listEmptyGroups, func() error { return r.discard(store) })
}

// listStoredGroups warms the caches, and catches an engine that calls every prefix empty.
func (r *runner) listStoredGroups() error {
	_, err := r.work(taskGroup{size: 1, task: times(1+r.warmingReads(), listStoredGroup)}, fillSeed, 0)
	return err
}

// listEmptyGroups times both forms. Scans can set off a compaction, so the blocks that they read are
// counted in the tree that the fill has left as well as after each row. The worst count is recorded.
func (r *runner) listEmptyGroups() error {
	worst, err := r.blocksPerEmptyGroup()
	if err != nil {
		return err
	}
	for form, name := range [forms]string{textForm: "empty-text", binaryForm: "empty-binary"} {
		if _, err := r.timeBoxed(name, taskGroup{size: 1, task: repeat(keyForm(form).listEmptyGroup)}, r.Duration); err != nil {
			return err
		}
		blocks, err := r.blocksPerEmptyGroup()
		if err != nil {
			return err
		}
		worst = max(worst, blocks)
	}
	if _, counted := r.store.(driver.Subject); counted {
		r.record("empty-blocks", worst)
	}
	return nil
}

// blocksPerEmptyGroup returns the count for the worse of the two forms, or 0 if the engine keeps none.
func (r *runner) blocksPerEmptyGroup() (worst float64, err error) {
	const scans = 2000
	subject, counted := r.store.(driver.Subject)
	if !counted {
		return 0, nil
	}
	for form := range keyForm(forms) {
		before := subject.BlocksRead()
		if _, err := r.work(taskGroup{size: 1, task: times(scans, form.listEmptyGroup)}, measureSeed, 0); err != nil {
			return 0, err
		}
		worst = max(worst, float64(subject.BlocksRead()-before)/scans)
	}
	return worst, nil
}
