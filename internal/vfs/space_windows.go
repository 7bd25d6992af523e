package vfs

import "golang.org/x/sys/windows"

func (h *dirHandle) space() (volumeSpace, error) {
	dir, err := h.locate(".")
	if err != nil {
		return volumeSpace{}, err
	}
	name, err := windows.UTF16PtrFromString(dir + `\`) // a network share needs the separator
	if err != nil {
		return volumeSpace{}, err
	}
	space := volumeSpace{blockSize: 1}
	err = windows.GetDiskFreeSpaceEx(name, &space.free, &space.total, nil)
	return space, err
}
