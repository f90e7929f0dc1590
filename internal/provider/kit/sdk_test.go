package kit_test

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
)

// sdk is the example's cloud, in memory.
type sdk struct {
	mu    sync.Mutex
	vms   map[string]vm
	types map[string]machineType

	soldOut, unlistable string // groups
	loseReply           bool
	undeletable         map[string]bool
	// staleList, if not nil, is listed in place of vms.
	staleList map[string]vm
	writes    int
}

type vm struct{ name, status, groupTag, clusterTag string }

type machineType struct {
	cpus, gib int64
	price     float64
}

type apiError struct {
	status int
	code   string
}

func (e *apiError) Error() string { return e.code }

func newSDK() *sdk {
	return &sdk{vms: map[string]vm{}, types: map[string]machineType{"small": {2, 4, 0.1}}, undeletable: map[string]bool{}}
}

func (s *sdk) machineType(name string) (machineType, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, ok := s.types[name]
	return t, ok
}

func (s *sdk) list(group string) ([]vm, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if group == s.unlistable {
		return nil, &apiError{http.StatusForbidden, "forbidden"}
	}
	shown := s.vms
	if s.staleList != nil {
		shown = s.staleList
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(shown)), func(v vm) bool { return v.groupTag != group }), nil
}

func (s *sdk) create(v vm) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.groupTag == s.soldOut {
		return &apiError{http.StatusConflict, "sold_out"}
	}
	v.status = "up"
	s.vms[v.name] = v
	return s.reply()
}

func (s *sdk) delete(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.vms[name]; s.undeletable[name] {
		v.status = "going"
		s.vms[name] = v
	} else {
		delete(s.vms, name)
	}
	return s.reply()
}

func (s *sdk) reply() error {
	s.writes++
	if s.loseReply {
		s.loseReply = false
		return errors.New("connection reset")
	}
	return nil
}
