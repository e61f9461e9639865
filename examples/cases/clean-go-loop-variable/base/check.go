package mirrors

// CheckAll probes the handful of configured mirrors. probe is safe for concurrent use.
func CheckAll(urls []string, probe func(string) error) []error {
	results := make([]error, len(urls))
	for i, url := range urls {
		results[i] = probe(url)
	}
	return results
}
