package stock

import (
	"errors"
	"sync"
)

var ErrSoldOut = errors.New("sold out")

type Stock struct {
	mu    sync.Mutex
	units map[string]int
}

func (s *Stock) Reserve(sku string, n int) error {
	if n <= 0 {
		return errors.New("quantity must be positive")
	}
	s.mu.Lock()
	s.units[sku] -= n
	s.mu.Unlock()
	return nil
}
