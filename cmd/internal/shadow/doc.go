// Package shadow tries a proxy's traffic on a second server, or on other names of the same one.
//
// Package record turns conversations into a stream, spool keeps it on disk, replay plays it, and report adds up
// what differs. A [Live] shadow does all that while the traffic runs. A [Capture] only keeps the stream, for [Play].
package shadow
