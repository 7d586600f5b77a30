package plan

import (
	"hash/maphash"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tableroute/tableroute/rewrite/internal/catalog"
)

const (
	bytesPerSlot = 512 // about half of a small plan
	// largestShare keeps one huge shape from emptying the cache.
	largestShare = 64
)

// Cache maps a shape and its context to a plan. The LRU owns the plans and
// bounds their bytes. In front of it is an index that is read without a lock,
// so that connections share nothing on a hit; a hit there only marks the plan
// as used, which spares it once when it comes up for eviction.
type Cache struct {
	seed  maphash.Seed
	index []atomic.Pointer[Plan] // a power of two long; a key has two slots, side by side
	limit int

	// Hits and Misses count look-ups. Fallbacks counts the shapes on which the TiDB parser had no opinion.
	Hits, Misses, Fallbacks atomic.Uint64
	catalogColumns          catalog.ColumnCache

	mu    sync.Mutex
	lru   *simplelru.LRU[string, *Plan]
	bytes int
}

// NewCache returns an empty cache for at most limit bytes.
func NewCache(limit int) *Cache {
	lru, _ := simplelru.NewLRU[string, *Plan](math.MaxInt, nil) // fails only for a size below 1
	index := make([]atomic.Pointer[Plan], 2<<bits.Len(uint(limit/bytesPerSlot/4)))
	return &Cache{seed: maphash.MakeSeed(), index: index, limit: limit, lru: lru}
}

func (c *Cache) slots(hash uint64) []atomic.Pointer[Plan] {
	first := hash & uint64(len(c.index)-2)
	return c.index[first : first+2]
}

func (c *Cache) admits(key []byte) bool { return len(key) <= c.limit/largestShare }

func (c *Cache) get(key []byte) *Plan {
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

func (c *Cache) add(key []byte, p *Plan) {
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

func (c *Cache) publish(p *Plan) {
	slots := c.slots(p.hash)
	if !slots[0].CompareAndSwap(nil, p) {
		slots[1].Store(p)
	}
}

func (c *Cache) evict(p *Plan) {
	c.lru.Remove(p.key)
	c.bytes -= p.size()
	slots := c.slots(p.hash)
	slots[0].CompareAndSwap(p, nil)
	slots[1].CompareAndSwap(p, nil)
}

// Size returns the bytes that the plans hold.
func (c *Cache) Size() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return uint64(max(c.bytes, 0))
}
