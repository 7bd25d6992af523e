package trial

import (
	"errors"
	"os"

	"github.com/winnow/winnow/bench/internal/corpus"
	"github.com/winnow/winnow/bench/internal/proc"
	"github.com/winnow/winnow/internal/prefetch"
	"github.com/winnow/winnow/internal/workload"
)

// WriteCorpus builds the scenario's corpus in a new file of dir, for its trials to share.
func (s Scenario) WriteCorpus(dir string) (path string, err error) {
	c, err := s.kind().Build(int64(s.SizeMiB) << 20)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, s.Corpus)
	if err != nil {
		return "", err
	}
	_, err = file.Write(c.Image())
	return file.Name(), errors.Join(err, file.Sync(), file.Close()) // or the first engine meets its write-back
}

func mapCorpus(t Trial) (*dataset, error) {
	image, err := proc.MapFile(t.CorpusFile)
	if err != nil {
		return nil, err
	}
	c, err := corpus.FromImage(image)
	if err != nil {
		return nil, err
	}
	d := &dataset{count: c.Len(), keys: corpusKeys{c}, corpus: c, overwrite: t.Scenario.kind().LargeValues()}
	d.recordSize = int(c.Size() / int64(c.Len()))
	d.batchSize = batchSize(t.Scenario, d.recordSize)
	d.lastKey = func() []byte { return c.Key(c.Len() - 1) }
	return d, nil
}

type corpusKeys struct{ *corpus.Corpus }

func (k corpusKeys) Append(dst []byte, record uint64) []byte {
	return append(dst, k.Key(int(record))...)
}

func (k corpusKeys) AppendMissing(dst []byte, record uint64) []byte {
	return append(k.Append(dst, record), 0)
}

// A lookahead draws records some turns early and prefetches them. Finding a record in a corpus
// would otherwise take two or three cache misses, more than a store's fastest operations do.
type lookahead struct {
	_       [linePad]byte
	corpus  *corpus.Corpus
	records workload.Chooser
	values  bool
	ring    [8]uint64
	turn    uint
	_       [linePad]byte
}

func newLookahead(c *corpus.Corpus, records workload.Chooser, values bool) *lookahead {
	l := &lookahead{corpus: c, records: records, values: values}
	for i := range l.ring {
		l.ring[i] = records.Next()
	}
	return l
}

func (l *lookahead) Next() uint64 {
	const (
		size      = uint(len(l.ring))
		lineSize  = 64
		mostLines = 16 // the processor's own prefetcher takes over
	)
	slot := &l.ring[l.turn%size]
	record := *slot
	*slot = l.records.Next()
	l.corpus.PrefetchEntry(int(*slot))

	soon := int(l.ring[(l.turn+size/2)%size])
	key := l.corpus.Key(soon)
	prefetch.Lines(&key[0], len(key)/lineSize+2)
	if l.values {
		value := l.corpus.Value(soon)
		prefetch.Lines(&value[0], min(len(value)/lineSize+2, mostLines))
	}
	l.turn++
	return record
}
