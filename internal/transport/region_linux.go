package transport

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tableroute/tableroute/internal/wire"
)

// regionSize fits any packet, so one whose length is not known yet is never moved as it arrives.
// A region is only address space: it costs memory for the pages that are written.
const regionSize = wire.MaxPacket + wire.MaxFrame + 2*bulkSize

// Regions are emptied and reused but never unmapped, so a stale slice of one cannot crash the process.
var spareRegions struct {
	sync.Mutex
	list []*[]byte
}

func borrowHuge(size int) *[]byte {
	spareRegions.Lock()
	defer spareRegions.Unlock()
	if last := len(spareRegions.list) - 1; last >= 0 {
		region := spareRegions.list[last]
		spareRegions.list = spareRegions.list[:last]
		return region
	}
	region, err := unix.Mmap(-1, 0, regionSize, unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil { // address space is limited, or overcommit is off
		return allocateHuge(size)
	}
	return &region
}

func giveBackHuge(region *[]byte) {
	if len(*region) != regionSize {
		return
	}
	_ = unix.Madvise(*region, unix.MADV_DONTNEED) // on failure the pages stay and are reused
	spareRegions.Lock()
	defer spareRegions.Unlock()
	spareRegions.list = append(spareRegions.list, region)
}
