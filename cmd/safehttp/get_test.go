package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestGetEscapesOnlyForATerminal(t *testing.T) {
	for terminal, want := range map[bool]string{
		false: hostileText,
		true:  `a\x1b[2J\u009b\u202e\xff\rb` + "\tcafé\r\nend\n",
	} {
		s := newTestSystem(t)
		s.stdout.terminal, s.stderr.terminal = terminal, terminal
		if status := s.run(t.Context(), "get", "https://example.com/hostile"); status != exitAllowed || s.out.String() != want || s.err.Len() > 0 {
			t.Errorf("terminal %t: status %d, stdout %q, stderr %q", terminal, status, &s.out, &s.err)
		}
	}
}

func TestGetShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestSystem(t)
		s.stderr.terminal = true
		status := s.run(t.Context(), "get", "-timeout=2m", "https://example.com/slow")
		lines := strings.Split(s.err.String(), "\r")
		first, last := lines[min(1, len(lines)-1)], lines[len(lines)-1]
		if status != exitAllowed || first != " 50%  2.0 KiB of 4.0 KiB  10.0 KiB/s" || last != "100%  4.0 KiB of 4.0 KiB  68 B/s    \n" {
			t.Errorf("status %d, progress from %q to %q", status, first, last)
		}
	})
}

func TestGetLeavesNothingWhenInterrupted(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, func() {
			defer interrupt()
			if files, _ := os.ReadDir(dir); len(files) != 1 || files[0].Name() == "file" {
				t.Errorf("during the download: %v, want one temporary file", files)
			}
		})
		s := newTestSystem(t)
		if status := s.run(ctx, "get", "-o", path, "https://example.com/slow"); status != exitFailed || !strings.Contains(s.err.String(), "canceled:") {
			t.Errorf("status %d\n%s", status, &s.err)
		}
	})
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("left %v", files)
	}
}

func TestGetKeepsALinkAndItsTargetsMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and Unix modes")
	}
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	if os.WriteFile(target, nil, 0o600) != nil || os.Symlink(target, link) != nil {
		t.Fatal("cannot make the files")
	}
	status := newTestSystem(t).run(t.Context(), "get", "-o", link, "https://example.com/")
	info, err := os.Stat(target)
	if err != nil {
		t.Fatal(err)
	}
	if status != exitAllowed || info.Size() != int64(len("hello\n")) || info.Mode() != 0o600 {
		t.Errorf("status %d, and the target has %d bytes and mode %v", status, info.Size(), info.Mode())
	}
}
