package media_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/media"
	"github.com/safehttp/safehttp/safehttptest"
)

// newCDN stands in for the internet. A real program can leave Transport nil.
func newCDN() *safehttptest.Network {
	n := safehttptest.NewNetwork(nil)
	mux := http.NewServeMux()
	mux.HandleFunc("/cat", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = io.WriteString(w, "GIF89a...")
	})
	n.Handle("cdn.example.com", mux)
	return n
}

func ExampleDownloader_Check() {
	d := &media.Downloader{Buckets: []string{"uploads"}}
	fmt.Println(d.Check("https://cdn.example.com/cat"))
	fmt.Println(d.Check("gs://uploads/cat.gif"))
	fmt.Println(d.Check("gs://payroll/cat.gif"))
	// Output:
	// <nil>
	// <nil>
	// the bucket is not allowed
}

func ExampleDownloader_Download() {
	n := newCDN()
	defer n.Close()

	d := &media.Downloader{Transport: n.Transport(safehttp.MediaPolicy())}
	file, err := d.Download(context.Background(), "https://cdn.example.com/cat")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(file.ContentType, len(file.Data))
	// Output: image/gif 9
}

func ExampleDownloader_Copy() {
	n := newCDN()
	defer n.Close()

	d := &media.Downloader{Transport: n.Transport(safehttp.MediaPolicy())}
	hash := sha256.New()
	file, err := d.Copy(context.Background(), hash, "https://cdn.example.com/cat")
	if err != nil {
		fmt.Println(err) // Discard whatever was written.
		return
	}
	fmt.Printf("%s %.4x\n", file.ContentType, hash.Sum(nil))
	// Output: image/gif 76b9a065
}

func ExampleDownloader_DownloadAll() {
	n := newCDN()
	defer n.Close()

	d := &media.Downloader{Transport: n.Transport(safehttp.MediaPolicy())}
	for _, item := range d.DownloadAll(context.Background(), []media.Link{
		{URL: "https://cdn.example.com/dog", Type: "image"},
		{URL: "https://cdn.example.com/cat", Type: "image"},
	}) {
		if item.Err != nil {
			fmt.Println(item.Placeholder, item.Err)
		} else {
			fmt.Println(item.File.ContentType)
		}
	}
	// Output:
	// [Failed to load image] the server answered with status 404
	// image/gif
}
