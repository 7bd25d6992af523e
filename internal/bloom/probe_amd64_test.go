//go:build !purego

package bloom

import "testing"

func TestProbeFallsBackWithoutAVX2(t *testing.T) {
	defer func(was bool) { useAVX2 = was }(useAVX2)
	useAVX2 = false
	testProbe(t, (*Layout).MayContain)
	testProbe(t, (*Layout).MayContainAtomic)
	testProbe(t, (*Layout).TestAndAddAtomic)
}

func TestThePortableSharedProbeFindsTheSameBits(t *testing.T) { testProbe(t, probeAtomic) }
