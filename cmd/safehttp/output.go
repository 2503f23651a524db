package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/term"

	"github.com/safehttp/safehttp"
)

// An output is where a download goes.
type output struct {
	w        io.Writer
	terminal bool
	file     *os.File // nil for standard output
	target   string   // if set, file is temporary, and takes this name once complete
}

// createOutput opens the output for path. It runs before the request, so that
// a bad path is found before anything is downloaded.
func createOutput(path string) (*output, error) {
	o, err := openOutput(path)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot write %s: %w", path, e.Err) // e may name the temporary file.
	}
	return o, err
}

func openOutput(path string) (*output, error) {
	mode := fs.FileMode(0o666)
	info, err := os.Stat(path)
	exists := err == nil
	switch {
	case exists && !info.Mode().IsRegular(): // A rename would replace the device or pipe itself.
		file, err := os.OpenFile(path, os.O_WRONLY, 0) //nolint:gosec // The user names the file.
		if err != nil {
			return nil, err
		}
		return &output{w: file, file: file, terminal: term.IsTerminal(int(file.Fd()))}, nil
	case exists:
		mode = info.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	// The temporary file goes beside the target, since a rename cannot cross
	// file systems. os.CreateTemp is not used because it ignores the umask.
	temporary := filepath.Join(filepath.Dir(path), ".safehttp-"+rand.Text()+".part")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode) //nolint:gosec // The user names the directory.
	if err != nil {
		return nil, err
	}
	if exists {
		_ = file.Chmod(mode) // The umask can only have narrowed it, so a failure is safe.
	}
	return &output{w: file, file: file, target: path}, nil
}

// Write marks its errors, to tell them from those of reading the body.
func (o *output) Write(p []byte) (int, error) {
	n, err := o.w.Write(p)
	return n, outputError(err)
}

// fill copies body to the output, and puts a complete file in its place.
func (o *output) fill(body io.Reader) (err error) {
	if o.terminal {
		err = copyEscaped(o, body)
	} else {
		_, err = io.Copy(o, body)
	}
	if err != nil || o.target == "" {
		return err
	}
	if err := o.file.Sync(); err != nil {
		return outputError(err)
	}
	if err := o.file.Close(); err != nil {
		return outputError(err)
	}
	return outputError(os.Rename(o.file.Name(), o.target))
}

// discard closes the file, and removes it if it is still temporary.
func (o *output) discard() {
	if o.file != nil {
		_ = o.file.Close()
	}
	if o.target != "" {
		_ = os.Remove(o.file.Name())
	}
}

func outputError(err error) error {
	if err == nil {
		return nil
	}
	return &safehttp.Error{Reason: safehttp.ReasonWrite, Message: "the download could not be written", Err: err}
}
