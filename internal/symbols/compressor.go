package symbols

import "math"

// Sizes are in bytes of values.
const (
	// firstInterval comes before the first review. Less data would not repay a table's space.
	firstInterval = 256 << 10
	// Intervals grow by this factor up to maxInterval. Training takes as long as encoding 1 MiB.
	intervalGrowth = 8
	maxInterval    = 16 << 20

	minValue = 4 // a shorter one cannot gain

	// A table must bring values to maxRatio of their size, and to minGain of what the one before did.
	// Each further table costs random reads room in the processor's cache, so it must gain much.
	maxRatio = 0.85
	minGain  = 0.85

	// A table whose ratio has moved by less than this since it was trained is not challenged until maxInterval.
	steady = 0.08

	// The data has changed once values have taken maxExcess more than tolerance times their expected size.
	tolerance = 1.15
	maxExcess = 48 << 10
)

// A Compressor encodes a stream of values, and learns its table from those that have gone by. So
// it holds no value back, and has no table at first. Now and then, and when values stop fitting
// the table, it trains another and keeps the better. Call Reset before the first use.
type Compressor struct {
	sample      sample
	untilReview int
	interval    int

	active   bool    // current has a table that pays
	expected float64 // its ratio at the last review
	trained  float64 // and at its first
	excess   float64

	current, spare *encoder // nil until they are needed
	trainer        *trainer
}

// Reset forgets all values, and keeps the buffers.
func (c *Compressor) Reset() {
	c.sample.reset()
	c.active = false
	c.startIntervals()
}

func (c *Compressor) startIntervals() {
	c.interval, c.untilReview = firstInterval, firstInterval
	c.excess = 0
}

// Observe takes note of the stream's next value.
func (c *Compressor) Observe(key, value []byte) {
	if len(value) < minValue || len(value) > MaxValue {
		return
	}
	c.untilReview -= len(value)
	if c.sample.skip--; c.sample.skip < 0 {
		c.sample.add(key, value)
	}
}

// Review is called wherever the table may change, and reports whether there is a new one.
func (c *Compressor) Review() bool {
	if c.excess > maxExcess && c.interval > firstInterval {
		c.sample.restart()
		c.startIntervals()
	}
	if c.untilReview > 0 {
		return false
	}
	early := c.interval < maxInterval
	c.interval = min(c.interval*intervalGrowth, maxInterval)
	c.untilReview, c.excess = c.interval, 0
	if c.active {
		c.expected = c.sample.ratio(c.current)
		c.active = c.expected <= maxRatio
	}
	if early && c.active && math.Abs(c.expected/c.trained-1) < steady {
		return false
	}
	return !c.sample.looksRandom() && c.retrain()
}

func (c *Compressor) retrain() bool {
	if c.trainer == nil {
		c.trainer = new(trainer)
	}
	if c.spare == nil {
		c.spare = new(encoder)
	}
	c.spare.forget()
	c.trainer.train(c.spare, &c.sample)
	ratio := c.sample.ratio(c.spare)
	if ratio > maxRatio || c.active && ratio > c.expected*minGain {
		return false
	}
	c.current, c.spare = c.spare, c.current
	c.active, c.expected, c.trained = true, ratio, ratio
	return true
}

// Append appends the codes of value, and reports true. If there is no table, or the codes
// would be no shorter, it appends value itself.
func (c *Compressor) Append(dst, key, value []byte) (out []byte, encoded bool) {
	if !c.active || len(value) < minValue || len(value) > MaxValue {
		return append(dst, value...), false
	}
	codes := c.current.parse(key, value)
	size := min(packedSize(len(codes)), len(value))
	c.excess = max(c.excess+float64(size)-tolerance*c.expected*float64(len(value)), 0)
	if size == len(value) {
		return append(dst, value...), false
	}
	return appendPacked(dst, codes), true
}

// AppendTable appends the stored form of the table that Append last used.
func (c *Compressor) AppendTable(dst []byte) []byte { return appendTable(dst, c.current.symbols) }
