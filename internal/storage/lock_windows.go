package storage

// tryLock needs no lock, because Windows refuses to remove a file that is open.
func tryLock(string) (unlock func(), ok bool, err error) { return func() {}, true, nil }
