package gce

import (
	"math"
	"strings"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

func roundUp(f float64) int64 { return int64(math.Ceil(f)) }

func (m margin) of(capacity int64) int64 { return m.bytes + roundUp(m.share*float64(capacity)) }

func (e *kubeEnv) ubuntu() bool { return strings.HasPrefix(e.distribution, "ubuntu") }

// kernelMemory is the part of a machine's memory that the kubelet never sees. The figures here and below are those
// that cluster-autoscaler uses for GKE's images.
func (e *kubeEnv) kernelMemory(memory int64, arm bool) int64 {
	if e.os == "windows" {
		return 0
	}
	taken := memory/64 + 16*mib + min(int64(0.00175*float64(memory)), 248*mib)
	if memory > 3*gib {
		taken += 64 * mib
	}
	if memory <= 8*gib {
		taken += 8 * mib
	}
	if e.ubuntu() {
		return taken + 4*mib
	} else if arm {
		return int64(0.9971 * float64(taken))
	}
	return taken
}

// ssdOverheads is what the file system takes from a number of local SSDs.
var ssdOverheads = []struct{ disks, kib int64 }{
	{1, 7289472}, {2, 13725224}, {3, 20031312}, {4, 26332924}, {5, 32634536}, {6, 38946604}, {7, 45254008}, {8, 51556096},
	{16, 52837800}, {24, 78686620},
}

// storage is a node's ephemeral storage, or zero if the template does not tell.
func (t *template) storage(arm bool) int64 {
	if t.localSSDs > 0 {
		var overhead int64
		for _, o := range ssdOverheads {
			overhead = o.kib * kib
			if o.disks >= t.localSSDs {
				break
			}
		}
		return t.localSSDs*t.ssdGiB()*gib - overhead
	}
	disk := float64(t.bootDisk)
	taken := min(100*mib, roundUp(0.001*disk))
	switch {
	case t.noBootStorage:
		return 0
	case t.os == "windows":
		taken = roundUp(0.1233 * gib)
	case t.ubuntu():
		taken += roundUp(0.03083*disk) + roundUp(0.171*gib)
	case arm:
		taken += 64 * mib
		fallthrough
	default:
		taken += roundUp(0.015635*disk) + roundUp(4.148*gib)
	}
	return max(0, t.bootDisk-taken)
}
