package workers_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/client/workers"
)

func held(t *testing.T, p *workers.Pool, level int) *workers.Slot {
	t.Helper()
	s := p.NewSlot(level)
	if err := s.Acquire(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

// queue starts a job that sends its name once it has a slot, and returns when the job waits.
func queue(ctx context.Context, p *workers.Pool, level int, name string, ran chan<- string) *workers.Slot {
	s := p.NewSlot(level)
	go func() {
		if err := s.Acquire(ctx); err == nil {
			ran <- name
			s.Release()
		}
	}()
	synctest.Wait()
	return s
}

func TestSlotsGoByLevelAndThenByArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ran := workers.NewPool(1), make(chan string, 5)
		first := held(t, p, 3)
		ctx, cancel := context.WithCancel(t.Context())
		queue(ctx, p, 1, "cancelled", ran)
		queue(t.Context(), p, 3, "d", ran)
		queue(t.Context(), p, 2, "b", ran)
		queue(t.Context(), p, 2, "c", ran)
		queue(t.Context(), p, 3, "a", ran).Raise(1)
		cancel()
		time.Sleep(time.Hour)
		if len(ran) != 0 || p.Jobs() != 5 || p.Spare() > 0.01 {
			t.Fatalf("with the only slot held: %d ran, %d jobs, %v spare", len(ran), p.Jobs(), p.Spare())
		}
		first.Release()
		if order := <-ran + <-ran + <-ran + <-ran; order != "abcd" {
			t.Errorf("the order is %s", order)
		}
		time.Sleep(time.Hour)
		if p.Jobs() != 0 || p.Spare() < 0.99 {
			t.Errorf("afterwards: %d jobs, %v spare", p.Jobs(), p.Spare())
		}
	})
}

func TestYieldLetsOnlyAMoreUrgentJobIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ran := workers.NewPool(1), make(chan string, 2)
		s := held(t, p, 2)
		defer s.Release()
		queue(t.Context(), p, 2, "equal", ran)
		queue(t.Context(), p, 1, "urgent", ran)
		if err := s.Yield(t.Context()); err != nil || len(ran) != 1 || <-ran != "urgent" {
			t.Errorf("the urgent job did not run alone: %v", err)
		}
	})
}

func TestRepeatingJobsCannotKeepThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ran := workers.NewPool(1), make(chan string, 2)
		repeating := held(t, p, 0)
		queue(t.Context(), p, 0, "repeating", ran)
		queue(t.Context(), p, 3, "background", ran)
		time.Sleep(100 * time.Millisecond)
		repeating.Release()
		if first := <-ran; first != "background" {
			t.Errorf("the %s job ran first", first)
		}
	})
}

func TestAJobThatHasBegunResumesEvenIfThePoolIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := workers.NewPool(1)
		held(t, p, 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := p.NewSlot(1).Resume(ctx); err != nil {
			t.Error(err)
		}
	})
}

func TestAStoppedGroupWaitsForItsGoroutinesAndStartsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := workers.NewGroup(), time.Now()
		g.Go(func() {
			<-g.Context().Done()
			time.Sleep(time.Minute)
		})
		<-g.Stop(io.EOF)
		<-g.Stop(io.ErrClosedPipe)
		if cause := context.Cause(g.Context()); time.Since(start) != time.Minute || !errors.Is(cause, io.EOF) {
			t.Errorf("it stopped after %v, with %v", time.Since(start), cause)
		}
		started := g.Go(func() { t.Error("a goroutine ran") })
		if started {
			t.Error("Go reported true")
		}
	})
}

func TestASignalInterruptsOnlyThoseWhoWaitedBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s workers.Signal
		before, stopBefore := workers.Until(t.Context(), s.Next())
		defer stopBefore()
		s.Fire()
		after, stopAfter := workers.Until(t.Context(), s.Next())
		defer stopAfter()
		synctest.Wait()
		if !errors.Is(context.Cause(before), workers.ErrInterrupted) || after.Err() != nil {
			t.Errorf("before: %v; after: %v", context.Cause(before), after.Err())
		}
	})
}

func TestASubscriberMayStopWhileItIsCalled(t *testing.T) {
	var feed workers.Feed[string]
	var got string
	var stop func()
	stop = feed.Subscribe(func(s string) { got += "1" + s; stop() })
	feed.Subscribe(func(s string) { got += "2" + s })
	feed.Publish("a")
	feed.Publish("b")
	if got != "1a2a2b" {
		t.Errorf("the calls were %s", got)
	}
}

func TestAJobThatAStoppedGroupRefusesHoldsNoSlot(t *testing.T) {
	group, pool := workers.NewGroup(), workers.NewPool(1)
	<-group.Stop(context.Canceled)
	slot := pool.NewSlot(1)
	slot.Start(group, func() { t.Error("the job has run") })
	if withdrawn := slot.Withdraw(); !withdrawn || pool.Jobs() != 0 {
		t.Errorf("withdrawn is %v, and %d jobs are left", withdrawn, pool.Jobs())
	}
}
