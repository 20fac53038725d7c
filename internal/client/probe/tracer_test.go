package probe_test

import (
	"io"
	"reflect"
	"testing"

	"github.com/satchel/satchel/internal/client/probe"
)

func TestEventsAreStampedAndCostNothingUnobserved(t *testing.T) {
	var tracer probe.Tracer
	var got []probe.Event
	stop := tracer.Subscribe(func(e probe.Event) { got = append(got, e) })
	tracer.Fail("a", io.EOF)
	stop()
	if n := testing.AllocsPerRun(10, func() { tracer.Fail("b", io.EOF) }); n != 0 {
		t.Errorf("%v allocations with no observer", n)
	}
	if len(got) != 1 || got[0].Time.IsZero() || !reflect.DeepEqual(got[0], probe.Event{Time: got[0].Time, Concept: "a", Stage: probe.Failed, Error: "EOF", Err: io.EOF}) {
		t.Errorf("the events are %+v", got)
	}
}
