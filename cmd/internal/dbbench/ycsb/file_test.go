package ycsb

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const scans = `# Short ranges, café style
recordcount=1000
operationcount=500
workload=site.ycsb.workloads.CoreWorkload
readallfields=true
readproportion=0
updateproportion=0
scanproportion=0.95
insertproportion=0.05
requestdistribution=zipfian
maxscanlength=100
`

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := Core('e')
	want.Records, want.Operations = 1000, 500
	crlf := strings.ReplaceAll(scans, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":        scans,
		"mark":         "\ufeff" + scans,
		"crlf":         crlf,
		"cr":           strings.ReplaceAll(scans, "\n", "\r"),
		"utf-16":       utf16,
		"windows-1252": strings.ReplaceAll(scans, "é", "\xe9"),
		"capitals":     strings.ToUpper(scans),
		"spaces":       strings.NewReplacer("=", " : ", "\n", " \u00a0\n\n\t").Replace(scans),
		"continued":    strings.Replace(crlf, "=zipfian", "=zip\\\r\n   fian", 1),
		"no last line": strings.TrimSpace(scans),
	} {
		got, ignored, err := Parse(strings.NewReader(text))
		if err != nil || got != want || len(ignored) > 0 {
			t.Errorf("%s: got %+v, ignoring %q, with error %v", name, got, ignored, err)
		}
	}
}

func TestUnknownPropertiesAreNamed(t *testing.T) {
	_, ignored, err := Parse(strings.NewReader(scans + "redproportion=1\nzeropadding=${x}\n"))
	if want := []string{"redproportion", "zeropadding"}; err != nil || !slices.Equal(ignored, want) {
		t.Errorf("ignored %q with error %v, want %q", ignored, err, want)
	}
}

func TestBadFilesAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "not a YCSB workload",
		"name,age\nann,3":                      "not a YCSB workload",
		"recordcount=1,000":                    `recordcount="1,000": want a whole number`,
		"threadcount=0":                        "from 1 to 1024",
		"readproportion=0,5":                   "written like 0.95",
		"readproportion=NaN":                   "from 0 to 1",
		"requestdistribution=pareto":           "[uniform zipfian latest hotspot sequential exponential]",
		"exponential.percentile=100":           "above 0 and below 100",
		"exponential.frac=0":                   "above 0",
		"insertorder=sorted":                   "[hashed ordered]",
		"readproportion=0\nupdateproportion=0": "every proportion is 0",
		"minscanlength=9\nmaxscanlength=3":     "above maxscanlength",
		strings.Repeat("#\n", maxFileSize):     "larger than 1 MiB",
	} {
		if _, _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got error %v, want %q", text, err, want)
		}
	}
}
