package rewrite

import (
	"hash/maphash"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	bytesPerSlot = 512 // about half of a small plan
	// largestShare keeps one huge shape from emptying the cache.
	largestShare = 64
)

// cache maps a shape and its context to a plan. The LRU owns the plans and
// bounds their bytes. In front of it is an index that is read without a lock,
// so that connections share nothing on a hit; a hit there only marks the plan
// as used, which spares it once when it comes up for eviction.
type cache struct {
	seed  maphash.Seed
	index []atomic.Pointer[plan] // a power of two long; a key has two slots, side by side
	limit int

	mu    sync.Mutex
	lru   *simplelru.LRU[string, *plan]
	bytes int
}

func newCache(limit int) *cache {
	lru, _ := simplelru.NewLRU[string, *plan](math.MaxInt, nil) // fails only for a size below 1
	return &cache{seed: maphash.MakeSeed(), index: make([]atomic.Pointer[plan], 2<<bits.Len(uint(limit/bytesPerSlot/4))), limit: limit, lru: lru}
}

func (c *cache) slots(hash uint64) []atomic.Pointer[plan] {
	first := hash & uint64(len(c.index)-2)
	return c.index[first : first+2]
}

func (c *cache) admits(key []byte) bool { return len(key) <= c.limit/largestShare }

func (c *cache) get(key []byte) *plan {
	if !c.admits(key) {
		return nil
	}
	hash := maphash.Bytes(c.seed, key)
	slots := c.slots(hash)
	for i := range slots {
		if p := slots[i].Load(); p != nil && p.hash == hash && p.key == string(key) {
			if !p.used.Load() {
				p.used.Store(true)
			}
			return p
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p, ok := c.lru.Get(string(key))
	if ok {
		c.publish(p)
	}
	return p
}

func (c *cache) add(key []byte, p *plan) {
	if !c.admits(key) {
		return
	}
	p.key, p.hash = string(key), maphash.Bytes(c.seed, key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lru.Contains(p.key) {
		return
	}
	c.lru.Add(p.key, p)
	c.publish(p)
	c.bytes += p.size()
	for spared := 0; c.bytes > c.limit; {
		_, oldest, _ := c.lru.GetOldest()
		if oldest.used.Swap(false) && spared < c.lru.Len() {
			c.lru.Get(oldest.key)
			spared++
		} else {
			c.evict(oldest)
		}
	}
}

func (c *cache) publish(p *plan) {
	slots := c.slots(p.hash)
	if !slots[0].CompareAndSwap(nil, p) {
		slots[1].Store(p)
	}
}

func (c *cache) evict(p *plan) {
	c.lru.Remove(p.key)
	c.bytes -= p.size()
	slots := c.slots(p.hash)
	slots[0].CompareAndSwap(p, nil)
	slots[1].CompareAndSwap(p, nil)
}

func (c *cache) size() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return uint64(max(c.bytes, 0))
}
