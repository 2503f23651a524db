package egress

import "io"

// A download is a response's body that remembers why it broke off.
type download struct {
	body io.ReadCloser
	err  error
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	if err != io.EOF {
		d.err = err
	}
	return n, err
}

func (d *download) Close() error { return d.body.Close() }
