package web

import "sync"

type Session struct{ Name string }

type Sessions struct{ byID sync.Map }

// Lookup returns nil, and no error, when the session is unknown or has ended.
func (s *Sessions) Lookup(id string) (*Session, error) {
	found, ok := s.byID.Load(id)
	if !ok {
		return nil, nil
	}
	return found.(*Session), nil
}
