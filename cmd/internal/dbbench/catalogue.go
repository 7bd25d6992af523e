package dbbench

// The benchmarks that run when --benchmarks is not given.
const (
	defaultBenchmarks  = "fillrandom,readrandom,readmissing,readseq"
	datasetBenchmarks  = "filldataset,reopen,readdataset,missdataset"
	workloadBenchmarks = "ycsb"
)

// traits say what a benchmark needs and does.
type traits uint8

const (
	fills     traits = 1 << iota // starts from an empty store, so --use_existing_db skips it
	changes                      // writes to the store
	reads                        // --cold applies
	syncs                        // every write waits for the disk, whatever --sync says
	onDataset                    // needs --dataset
	onYCSB                       // runs a YCSB workload, so the records must be loaded first
	anyData                      // suits a data set as well as generated keys
)

// A benchmark has exactly one of job, call and show.
type benchmark struct {
	name   string
	traits traits
	help   string

	job  func(*session) job    // many operations, measured
	call func(*session) error  // one long operation, timed
	show func(*session) string // a report
}

func (b benchmark) is(t traits) bool { return b.traits&t != 0 }

func measured(name string, t traits, job func(*session) job, help string) benchmark {
	return benchmark{name: name, traits: t, help: help, job: job}
}

func maintenance(name string, t traits, call func(*session) error, help string) benchmark {
	return benchmark{name: name, traits: t | anyData, help: help, call: call}
}

func printed(name string, show func(*session) string, help string) benchmark {
	return benchmark{name: name, traits: anyData, help: help, show: show}
}

func catalogue() []benchmark {
	return []benchmark{
		measured("fillseq", fills, fillSeq, "write the keys in order"),
		measured("fillrandom", fills, writeRandom, "write random keys, which leaves about 63% of them"),
		measured("filluniquerandom", fills, fillUniqueRandom, "write every key once, in random order"),
		measured("fillbatch", fills, fillBatch, "write the keys in order, in batches of 1,000"),
		measured("fillsync", fills|syncs, fillSync, "write num/1000 random keys, each synced"),
		measured("fill100K", fills, fill100K, "write num/1000 random keys with values of 100,000 bytes"),
		measured("overwrite", changes, writeRandom, "write random keys into the existing store"),
		measured("updaterandom", changes|reads, updateRandom, "read and then write random keys"),
		measured("mergerandom", changes, mergeRandom, "merge into random keys, by --merge_operator"),
		measured("randomtransaction", changes|reads, randomTransaction, "add to one key of each of --transaction_sets, in a transaction"),
		measured("deleteseq", changes, deleteSeq, "delete the keys in order"),
		measured("deleterandom", changes, deleteRandom, "delete random keys"),

		measured("readrandom", reads, readRandom, "look up random keys"),
		measured("readhot", reads, readHot, "look up random keys among the first 1%"),
		measured("multireadrandom", reads, multiReadRandom, "look up --batch_size random keys a call"),
		measured("readmissing", reads, readMissing, "look up absent keys that fall between stored ones"),
		measured("readseq", reads, readSeq, "scan forwards"),
		measured("readreverse", reads, readReverse, "scan backwards"),
		measured("seekrandom", reads, seekRandom, "seek to random keys, and read --seek_nexts entries"),
		measured("readwhilewriting", changes|reads, whileWriting(readRandom), "readrandom beside one writer"),
		measured("seekrandomwhilewriting", changes|reads, whileWriting(seekRandom), "seekrandom beside one writer"),
		measured("readrandomwriterandom", changes|reads, readRandomWriteRandom, "mix reads and writes by --readwritepercent"),
		measured("mixgraph", changes|reads, mixGraph, "the gets, puts and seeks of a social graph"),

		measured("ycsbload", fills, ycsbLoad, "load YCSB's records; the rows below do so if they must"),
		measured("ycsba", onYCSB|reads, ycsbCore('a'), "50% reads, 50% updates"),
		measured("ycsbb", onYCSB|reads, ycsbCore('b'), "95% reads, 5% updates"),
		measured("ycsbc", onYCSB|reads, ycsbCore('c'), "reads only"),
		measured("ycsbd", onYCSB|reads, ycsbCore('d'), "95% reads of the latest records, 5% inserts"),
		measured("ycsbe", onYCSB|reads, ycsbCore('e'), "95% scans of 1 to 100 records, 5% inserts"),
		measured("ycsbf", onYCSB|reads, ycsbCore('f'), "50% reads, 50% read-modify-writes"),
		measured("ycsb", onYCSB|reads, ycsbFile, "the mix in --workload"),

		measured("filldataset", onDataset|fills, fillDataset, "store the records of --dataset"),
		measured("readdataset", onDataset|reads, readDataset, "look up and check every one"),
		measured("missdataset", onDataset|reads, missDataset, "look up absent keys that fall between them"),

		maintenance("flush", changes, (*session).flush, "write the memtable to a table"),
		maintenance("compact", changes, (*session).compact, "compact the whole store"),
		maintenance("compact0", changes, (*session).compactLevel0, "compact the range that level 0 spans"),
		maintenance("waitforcompaction", 0, (*session).waitForCompaction, "wait until background work has settled"),
		maintenance("reopen", 0, (*session).reopen, "close the store and open it again"),
		printed("stats", (*session).statsText, "print the tree and the store's counters"),
		printed("levelstats", (*session).levelText, "print the files and size of each level"),
		printed("memstats", (*session).memoryText, "print the memory of memtables and cache"),
		printed("sstables", (*session).tableText, "print every table"),
	}
}
