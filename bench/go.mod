module github.com/winnow/winnow/bench

go 1.26.0

require github.com/winnow/winnow v0.0.0

replace github.com/winnow/winnow => ../
