package gate

import (
	"context"
	"errors"
	"time"

	"waitgate/internal/atomicfile"
	"waitgate/internal/secret"
	"waitgate/internal/setting"
	"waitgate/probes"
)

// writeTime is what a write and its reload get, even past the deadline.
const writeTime = 10 * time.Second

// save writes what a passing probe fetched. If that fails, it ends the run, unless the run is a sidecar's.
func (g *Gate) save(leaf *node, content []byte) *probes.Failure {
	if leaf.Save == nil {
		return nil
	}
	g.mu.Lock()
	upToDate := leaf.passes > 0 && !leaf.saveOwed
	leaf.saveOwed = true
	g.mu.Unlock()
	ctx, cancel := context.WithTimeout(g.signalled, writeTime)
	defer cancel()
	err := finishing(ctx, leaf.Save.Path, func() error {
		if seen, err := atomicfile.Look(leaf.Save.Path); upToDate && err == nil && seen.Holds(content) {
			return nil
		}
		return g.write(ctx, leaf, content)
	})
	if err == nil {
		g.mu.Lock()
		leaf.saveOwed = false
		g.mu.Unlock()
		return nil
	}
	failure := &probes.Failure{Reason: probes.Failed, Message: secret.Printable(err.Error())}
	if g.abort != nil && g.signalled.Err() == nil {
		g.abort(errSaveFailed)
	}
	return failure
}

func (g *Gate) write(ctx context.Context, leaf *node, content []byte) error {
	write := func() error { return atomicfile.Write(ctx, *leaf.Save, content) }
	shared := g.cover != nil && setting.Canonical(g.cover.file.Path) == setting.Canonical(leaf.Save.Path)
	var err error
	if shared {
		err = g.cover.file.GiveWay(write)
	} else {
		err = write()
	}
	if err != nil {
		return err
	}
	g.emit(Notice, leaf, "saved to "+leaf.Save.Path)
	if shared {
		return g.cover.reload(ctx)
	}
	return nil
}

// finishing runs work on a file, which a mount that hangs can keep from ever returning.
func finishing(ctx context.Context, path string, work func() error) error {
	err, finished := within(ctx, work)
	if !finished {
		return errors.New("cannot write " + path + ": it did not finish in time")
	}
	return err
}
