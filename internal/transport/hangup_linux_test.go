package transport

import "testing"

func TestOnlyAHangUpIsReportedAndEarlierPacketsSurviveIt(t *testing.T) {
	near, far := pipe(t)
	hungUp := make(chan struct{})
	must(t, near.OnHangUp(func() { close(hungUp) }))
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
