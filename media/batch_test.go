package media_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/media"
)

func TestDownloadAllKeepsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
			delay, _ := time.ParseDuration(r.URL.RawQuery)
			time.Sleep(delay)
			image(png+r.URL.RawQuery)(w, r)
		})
		delays := []string{"3s", "2s", "1s"}
		var links []media.Link
		for _, delay := range delays {
			links = append(links, media.Link{URL: "https://" + host + "/?" + delay})
		}
		items := d.DownloadAll(t.Context(), links)
		for i, delay := range delays {
			if item := items[i]; item.Err != nil || item.Placeholder != "" || string(item.File.Data) != png+delay {
				t.Errorf("item %d = %+v, want the file %s", i, item, delay)
			}
		}
		if items := d.DownloadAll(t.Context(), nil); len(items) > 0 {
			t.Errorf("no links gave %+v", items)
		}
	})
}

func TestDownloadAllBoundsConcurrency(t *testing.T) {
	for concurrency, want := range map[int]time.Duration{0: 3 * time.Second, 1: 12 * time.Second, 6: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			d, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(time.Second)
				image(png)(w, r)
			})
			d.Concurrency = concurrency
			start := time.Now()
			items := d.DownloadAll(t.Context(), slices.Repeat([]media.Link{{URL: link}}, 12))
			if took := time.Since(start); took != want || slices.ContainsFunc(items, func(i media.Item) bool { return i.Err != nil }) {
				t.Errorf("Concurrency %d: took %v, want %v; items: %+v", concurrency, took, want, items)
			}
		})
	}
}

func TestDownloadAllOutlivesFailures(t *testing.T) {
	d, n := serve(t, image(png))
	n.Handle("gone.example.com", http.NotFoundHandler())
	for linkType, want := range map[string]string{
		"image":           "[Failed to load image]",
		"Image/PNG":       "[Failed to load image]",
		"audio/mpeg":      "[Failed to load audio]",
		"application/pdf": "[Failed to load media]",
		"":                "[Failed to load media]",
	} {
		items := d.DownloadAll(t.Context(), []media.Link{{URL: "https://gone.example.com/", Type: linkType}, {URL: link, Type: linkType}})
		wantError(t, items[0].Err, safehttp.ErrFailed, safehttp.ReasonStatus)
		if items[0].Placeholder != want || items[0].File != nil || items[1].Err != nil {
			t.Errorf("type %q: items = %+v, want %s and a file", linkType, items, want)
		}
	}
}

func TestDownloadAllEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, _ := serve(t, stalled(image(png)))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		for _, item := range d.DownloadAll(ctx, slices.Repeat([]media.Link{{URL: link}}, 10)) {
			wantError(t, item.Err, safehttp.ErrTimeout, safehttp.ReasonTimeout)
		}
		if took := time.Since(start); took != time.Second {
			t.Errorf("took %v, want 1s", took)
		}
	})
}

func TestDownloadAllLogsNoSecret(t *testing.T) {
	long := "https://gone.example.com/" + strings.Repeat("a", 1000)
	for url, want := range map[string]string{
		"https://gone.example.com/a.png?sig=SECRET#SECRET": "https://gone.example.com/a.png",
		"https://SECRET:SECRET@cdn.example.com/a.png":      "https://cdn.example.com/a.png",
		" https://gone.example.com/a.png\n":                "https://gone.example.com/a.png",
		"gs://other/a.png?SECRET":                          "gs://other/a.png",
		"https://me:SECRET@cdn.example.com/%zz?SECRET":     "",
		"data:image/png;base64,SECRET":                     "",
		long:                                               long[:512],
	} {
		d, _ := serve(t, image(png))
		var log strings.Builder
		d.Logger = slog.New(slog.NewJSONHandler(&log, nil))
		d.DownloadAll(t.Context(), []media.Link{{URL: link}, {URL: url}})

		var record struct {
			Level, URL string
			Error      struct{ Reason string }
		}
		// A second record, for the link that loads, would fail to parse.
		if err := json.Unmarshal([]byte(log.String()), &record); err != nil {
			t.Fatalf("%v in %s", err, &log)
		}
		if record.Level != "WARN" || record.URL != want || record.Error.Reason == "" || strings.Contains(log.String(), "SECRET") {
			t.Errorf("logged %s, want a warning with the URL %q", &log, want)
		}
	}
}
