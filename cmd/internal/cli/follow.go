package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
)

// outageReminder is how much the lag grows before an outage is reported again.
const outageReminder = time.Minute

// follow keeps a place up to date until ctx ends.
func (a *app) follow(ctx context.Context, db *winnow.DB, dir, place string, f placeFlags) error {
	b, err := f.open(place)
	if err != nil {
		return err
	}
	if err := a.noteHistory(db, "a gap may call for a new backup"); err != nil {
		return err
	}
	a.report("Backing up %s to %s every second, until interrupted.", dir, place)
	err = a.metering("Following", someBytes, func(m *meter) error {
		r := lagReporter{app: a, meter: m}
		return backup.Stream(ctx, db, meteredBucket{b, place, m}, &backup.StreamOptions{Report: r.report})
	})
	if err == nil {
		a.report("Stopped. %s has all the durable writes of %s.", place, dir)
	}
	return withPlaceHint(err)
}

// A lagReporter shows the lag on a terminal, and tells of outages anywhere.
type lagReporter struct {
	app      *app
	meter    *meter
	failing  bool
	reported time.Duration // the lag in the last message
}

func (r *lagReporter) report(s backup.StreamStatus) {
	lag := s.Lag.Round(time.Second)
	r.meter.label.Store(new(fmt.Sprintf("Following, %v behind", lag)))
	switch {
	case s.Err != nil && (!r.failing || lag >= r.reported+outageReminder):
		r.say(fmt.Sprintf("The backup is %v behind, and will be tried again: %s", lag, cause(s.Err)))
		r.reported = lag
	case s.Err == nil && r.failing:
		r.say("The backup works again.")
	}
	r.failing = s.Err != nil
}

func (r *lagReporter) say(message string) {
	if r.app.stderrIsTerminal {
		message = "\n" + message // below the meter
	}
	r.app.report("%s", message)
}
