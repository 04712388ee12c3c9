//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

// uncountedPort is outside the firewall's range, so that counting costs these measurements nothing.
const uncountedPort = 9000

func timed(args []string) float64 {
	cmd := command(args)
	start := time.Now()
	must(cmd.Run())
	return milliseconds(time.Since(start))
}

// peakMiB asks GNU time, since a child of this program would be charged with this program's memory.
func (b *bench) peakMiB(args []string) float64 {
	output := filepath.Join(b.folder, "peak")
	var peaks []float64
	for range 5 {
		must(command(append([]string{"time", "-f", "%M", "-o", output}, args...)).Run())
		text, err := os.ReadFile(output)
		must(err)
		kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		must(err)
		peaks = append(peaks, kibibytes/1024)
	}
	return quantile(peaks, 0.5)
}

// unpack writes the binaries afresh, as pulling an image does. How a file came
// into the page cache moves both its start-up time and its resident set by a tenth.
func (b *bench) unpack(names ...string) {
	for _, name := range names {
		path := filepath.Join(b.folder, name)
		content, err := os.ReadFile(path)
		must(errors.Join(err, os.Remove(path)))
		must(os.WriteFile(path, content, 0o755))
	}
}

func (b *bench) readyTarget() {
	address := loopback(uncountedPort)
	defer accept(address, func() {}).Close()
	dial := tool{name: "a Go program that only dials", tcp: func(address string) []string { return []string{filepath.Join(b.folder, "dial"), address} }}
	b.unpack("waitgate", "wait4x", "dial")
	tools := []tool{b.waitgate, b.wait4x, dial, b.waitForIt, b.waitOn}
	times := make([][]float64, len(tools))
	for round := range 500 { // by turns, so that a slow spell hits all alike
		for i, tool := range tools {
			if tool.name != b.waitOn.name || round%50 == 0 {
				times[i] = append(times[i], timed(tool.tcp(address)))
			}
		}
	}
	var rows table
	var took, memory []float64
	for i, tool := range tools {
		took, memory = append(took, quantile(times[i], 0.5)), append(memory, b.peakMiB(tool.tcp(address)))
		rows.add(tool.name, fmt.Sprintf("%.1f ms", took[i]), fmt.Sprintf("%.1f MiB", memory[i]))
	}
	b.timesLess("Time for a ready target", 2.5, "ms", took[0], took[1])
	b.timesLess("Memory for a ready target", 2.5, "MiB", memory[0], memory[1])
	b.goal("That time, beside a Go program that only dials", "within twice", took[0] <= 2*took[2], "%.1f ms against %.1f: %.1f times", took[0], took[2], took[0]/took[2])
	b.goal("That memory, beside the same", "within twice", memory[0] <= 2*memory[2], "%.1f MiB against %.1f: %.1f times", memory[0], memory[2], memory[0]/memory[2])
	b.section("A whole run on a ready target", rows.render("Tool", "Time", "Peak memory"))
}

func (b *bench) longOutage() {
	const outage = time.Minute
	rows := make(table, len(b.tools()))
	var running sync.WaitGroup
	for i, tool := range b.tools() {
		running.Go(func() {
			port, name := b.network.newPort(), fmt.Sprintf("db%d.test", i)
			cmd := command(tool.tcp(fmt.Sprintf("%s:%d", name, port)))
			must(cmd.Start())
			time.Sleep(outage)
			lookups := float64(b.network.lookupsOf(name+".").Load()) / outage.Seconds()
			defer accept(loopback(port), func() {}).Close()
			must(cmd.Wait())
			share := 100 * (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds() / outage.Seconds()
			rows[i] = []string{tool.name, fmt.Sprintf("%.2f%%", share), fmt.Sprintf("%.0f", b.network.requests()[port]), fmt.Sprintf("%.2f", lookups)}
			if tool.name == b.waitgate.name {
				b.goal("CPU over a 60 s outage", "under 1% of a core", share < 1, "%.2f%%", share)
				b.goal("Name lookups in it", "at most one a second", lookups <= 1, "%.2f a second", lookups)
			}
		})
	}
	running.Wait()
	b.section("A 60 s outage", rows.render("Tool", "Share of a core", "SYNs", "Lookups a second"))
}

func (b *bench) scale() {
	// Every loopback address reaches it, so each probe has a target of its own.
	defer accept(fmt.Sprintf(":%d", uncountedPort), func() {}).Close()
	targets := func(count int) (addresses []string) {
		for i := range count {
			addresses = append(addresses, fmt.Sprintf("127.1.%d.%d:%d", i/250, 1+i%250, uncountedPort))
		}
		return addresses
	}
	var rows table
	measure := func(name string, count int, args ...string) (took, memory float64) {
		args = append(args, targets(count)...)
		var times []float64
		for range max(7, 20000/count) {
			times = append(times, timed(args))
		}
		took, memory = quantile(times, 0.5), b.peakMiB(args)
		rows.add(name, fmt.Sprint(count), fmt.Sprintf("%.0f ms", took), fmt.Sprintf("%.1f MiB", memory))
		return took, memory
	}
	var thousand float64
	for _, mode := range []struct{ name, flag string }{{"in order", "--parallel=false"}, {"in parallel", "--parallel"}} {
		var took, memory [3]float64
		for i, count := range []int{100, 1000, 10000} {
			took[i], memory[i] = measure("waitgate, "+mode.name, count, filepath.Join(b.folder, "waitgate"), mode.flag)
		}
		thousand = took[1]
		b.goal("From 100 to 1,000 to 10,000 probes, "+mode.name, "time and memory grow at most 10 times a step",
			max(took[1]/took[0], took[2]/took[1], memory[1]/memory[0], memory[2]/memory[1]) <= 10,
			"time %.1f and %.1f times; memory %.1f and %.1f", took[1]/took[0], took[2]/took[1], memory[1]/memory[0], memory[2]/memory[1])
	}
	theirs, _ := measure("wait4x, in parallel", 1000, filepath.Join(b.folder, "wait4x"), "tcp")
	b.goal("1,000 probes in parallel", "no slower than wait4x", thousand <= theirs, "%.0f ms against %.0f", thousand, theirs)
	b.section("Many probes", rows.render("Tool", "Probes", "Time", "Peak memory"))
}

func (b *bench) size() {
	megabytes := func(name string) float64 {
		info, err := os.Stat(filepath.Join(b.folder, name))
		must(err)
		return float64(info.Size()) / 1e6
	}
	b.goal("The stripped binary", "at most 12 MB", megabytes("waitgate") <= 12, "%.1f MB; wait4x is %.1f", megabytes("waitgate"), megabytes("wait4x"))
}
