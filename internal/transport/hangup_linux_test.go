package transport

import (
	"sync"
	"testing"
)

func TestOnlyAHangUpIsReportedAndEarlierPacketsSurviveIt(t *testing.T) {
	near, far := pipe(t)
	var once sync.Once
	hungUp := make(chan struct{})
	must(t, near.OnHangUp(func(HangUp) { once.Do(func() { close(hungUp) }) }))
	must(t, far.Send([]byte("first")))
	_, err := near.ReadPacket()
	must(t, err)
	select {
	case <-hungUp:
		t.Fatal("a packet was taken for a hang-up")
	default:
	}
	must(t, far.Send([]byte("last")))
	must(t, far.Close())
	<-hungUp
	if last, err := near.ReadPacket(); string(last) != "last" {
		t.Errorf("got %q, %v", last, err)
	}
}
