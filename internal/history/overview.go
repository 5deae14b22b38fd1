package history

import (
	"slices"
	"time"
)

// maxPeriods is the maximum number of bars in a chart of the overview.
const maxPeriods = 320

// Overview contains the summary statistics of a history.
type Overview struct {
	Head      string `json:"head"`
	Revisions int    `json:"revisions"`
	Editors   int    `json:"editors"`
	Reverts   int    `json:"reverts"`
	// Unit is the length of each period: "day", "week", "month" or "year".
	Unit    string   `json:"unit"`
	Periods []Period `json:"periods"`
}

// Period aggregates the edits from Start (inclusive) to End (exclusive).
type Period struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Size is the size of the last text that was not permanently reverted. The cumulative citation counts refer to the
	// same text.
	Size             int `json:"size"`
	Edits            int `json:"edits"`
	Reverts          int `json:"reverts"`
	CitationsAdded   int `json:"citations_added"`
	CitationsRemoved int `json:"citations_removed"`
}

// calendarUnit is the length of a period.
type calendarUnit struct {
	name                string
	years, months, days int
}

var calendarUnits = []calendarUnit{{"day", 0, 0, 1}, {"week", 0, 0, 7}, {"month", 0, 1, 0}, {"year", 1, 0, 0}}

// truncate returns the start of the period that contains t. Weeks start on Monday.
func (u calendarUnit) truncate(t time.Time) time.Time {
	year, month, day := t.Date()
	switch {
	case u.years > 0:
		month, day = time.January, 1
	case u.months > 0:
		day = 1
	case u.days > 1:
		day -= (int(t.Weekday()) + 6) % 7
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

func (u calendarUnit) addPeriods(t time.Time, periodCount int) time.Time {
	return t.AddDate(periodCount*u.years, periodCount*u.months, periodCount*u.days)
}

// ComputeOverview aggregates the history by the shortest unit that yields at most maxPeriods periods, or else by year.
func (h *History) ComputeOverview() Overview {
	revisions := h.index.Revisions
	first := time.Unix(revisions[0].Time, 0).UTC()
	last := time.Unix(revisions[len(revisions)-1].Time, 0)
	var unit calendarUnit
	for _, unit = range calendarUnits {
		if unit.addPeriods(unit.truncate(first), maxPeriods).After(last) {
			break
		}
	}
	overview := Overview{Head: h.index.Head().String(), Revisions: len(revisions), Unit: unit.name}
	period := Period{Start: unit.truncate(first), End: unit.addPeriods(unit.truncate(first), 1)}
	editors := map[string]bool{}
	surviving := findSurvivingEdits(revisions)
	for i, r := range revisions {
		for r.Time >= period.End.Unix() {
			overview.Periods = append(overview.Periods, period)
			period = Period{Start: period.End, End: unit.addPeriods(period.End, 1), Size: period.Size}
		}
		editors[r.User] = true
		period.Edits++
		if r.Restores != 0 {
			period.Reverts++
			overview.Reverts++
		} else if r.hasText() && surviving[i] {
			period.Size = r.Size
			period.CitationsAdded += r.CitationsAdded
			period.CitationsRemoved += r.CitationsRemoved
		}
	}
	overview.Periods = append(overview.Periods, period)
	overview.Editors = len(editors)
	return overview
}

// findSurvivingEdits flags the revisions from which the last text descends. Revision.Reverted is not enough, since a
// revert can itself be reverted: in texts A, B, A, B, the first B is reverted and yet survives.
func findSurvivingEdits(revisions []Revision) []bool {
	surviving := make([]bool, len(revisions))
	var restoredID int64 // It is nonzero while skipping the revisions that a surviving revert undoes.
	for i, revision := range slices.Backward(revisions) {
		if restoredID == 0 || revision.ID == restoredID {
			surviving[i] = true
			restoredID = revision.Restores
		}
	}
	return surviving
}
