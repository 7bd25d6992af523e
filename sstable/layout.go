package sstable

// Region is a part of a table's file.
type Region struct {
	Kind         string // magic, data, index, symbols, padding, filter, prefix filter, filter header, metadata, seed or footer
	Offset, Size int64
	// Fence is, for a data block or an index page, the least key that a search takes there.
	Fence  []byte
	Detail string // for the filter's header, what it says
}

// Layout lists the parts of the file in order. If an index page cannot be read, the
// blocks under it appear as one data region, and its error comes with the list.
func (r *Reader) Layout() (regions []Region, err error) {
	pin, err := r.cache.Enter()
	if err != nil {
		return nil, err
	}
	defer pin.Leave()
	add := func(kind string, x extent, fence []byte) {
		if x.size > 0 {
			regions = append(regions, Region{Kind: kind, Offset: x.offset, Size: int64(x.size), Fence: fence})
		}
	}
	add("magic", extent{0, len(Magic)}, nil)
	for n, info := range r.pages {
		page, pageErr := r.page(n)
		if pageErr != nil {
			err = pageErr
			add("data", extent{info.firstBlock, int(r.bytesUnder(n))}, r.pageFence(n))
			continue
		}
		for i := range page.blocks {
			add("data", page.block(i), page.appendFence([]byte{}, i))
		}
	}
	for n, info := range r.pages {
		add("index", info.extent(), r.pageFence(n))
	}
	for _, x := range r.symbolTables {
		add("symbols", x, nil)
	}
	add("padding", r.padding(), nil)
	add("filter", extent{r.padding().end(), int(r.props.FilterBytes)}, nil)
	add("prefix filter", extent{r.padding().end() + r.props.FilterBytes, int(r.props.PrefixBytes)}, nil)
	if add("filter header", r.filterHeader, nil); r.filterHeader.size > 0 {
		regions[len(regions)-1].Detail = r.filter.describe()
	}
	add("metadata", r.meta, nil)
	footerAt := r.file.Size - footerSize
	add("seed", extent{r.meta.end(), int(footerAt - r.meta.end())}, nil)
	add("footer", extent{footerAt, footerSize}, nil)
	return regions, err
}

func (r *Reader) pageFence(n int) []byte {
	if n == 0 {
		return r.props.Bounds.Start
	}
	return r.fences.Key(n - 1)
}

// padding returns the zeros that align the filter.
func (r *Reader) padding() extent {
	start := r.end().offset
	if n := len(r.symbolTables); n > 0 {
		start = r.symbolTables[n-1].end()
	}
	return extent{start, int(min(max(r.filterHeader.offset-r.props.FilterBytes-r.props.PrefixBytes-start, 0), 63))}
}
