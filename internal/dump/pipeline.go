package dump

import (
	"runtime"

	"github.com/go-json-experiment/json"
)

// job is an object on its way through a pipeline.
type job struct {
	object  object
	decoded apiObject // nil for a type that needs no decoding
	err     error
}

type batch struct {
	jobs []job
	json []byte // of all the jobs
	done chan struct{}
}

const (
	batchBytes = 256 << 10
	// maxDecoders is as many as one goroutine that reads and applies can keep busy.
	maxDecoders = 4
)

// pipeline decodes objects on other cores, since that is most of the work. It calls take on the caller's goroutine
// and in the order of the input.
type pipeline struct {
	take    func(job) error
	filling batch
	running []batch
	err     error // take's first, after which it is called no more
}

// add copies the object's JSON. Its error may belong to an earlier object.
func (p *pipeline) add(j job) error {
	b := &p.filling
	start := len(b.json)
	b.json = append(b.json, j.object.json...)
	j.object.json = b.json[start:]
	b.jobs = append(b.jobs, j)
	if len(b.json) >= batchBytes {
		p.start()
		if len(p.running) > min(maxDecoders, runtime.GOMAXPROCS(0)) {
			p.finishOldest()
		}
	}
	return p.err
}

func (p *pipeline) start() {
	b := p.filling
	b.done = make(chan struct{})
	p.filling = batch{}
	p.running = append(p.running, b)
	go func() {
		defer close(b.done)
		for i := range b.jobs {
			if j := &b.jobs[i]; j.decoded != nil {
				j.err = json.Unmarshal(j.object.json, j.decoded, decoding)
			}
		}
	}()
}

// finishOldest is called between batches, and leaves its memory to the next.
func (p *pipeline) finishOldest() {
	b := p.running[0]
	<-b.done
	for _, j := range b.jobs {
		if p.err == nil {
			p.err = p.take(j)
		}
	}
	p.filling = batch{jobs: b.jobs[:0], json: b.json[:0]}
	p.running = p.running[1:]
}

// close finishes all that was added.
func (p *pipeline) close() error {
	for p.start(); len(p.running) > 0; {
		p.finishOldest()
	}
	return p.err
}
