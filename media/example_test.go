package media_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/media"
)

func ExampleDownloader_Download() {
	var d media.Downloader // Make one and reuse it.

	file, err := d.Download(context.Background(), "https://go.dev/images/favicon-gopher.png")
	if err != nil {
		fmt.Println(err) // The text is safe to show to whoever sent the link.
		return
	}
	fmt.Println(file.ContentType, len(file.Data))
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

func ExampleDownloader_Validate() {
	d := &media.Downloader{ContentTypes: []string{"png"}}
	fmt.Println(d.Validate())
	// Output:
	// media: Downloader.ContentTypes entry "png": write a type with no parameters, such as "image/png" or "image/*"
}

// Copy streams a file that is too large to hold in memory.
func ExampleDownloader_Copy() {
	policy := safehttp.MediaPolicy()
	policy.MaxResponseBytes = 1 << 30
	policy.Timeout = 10 * time.Minute
	d := &media.Downloader{
		Transport:    &safehttp.Transport{Policy: policy},
		ContentTypes: []string{"video/*"},
	}

	out, err := os.CreateTemp("", "video")
	if err != nil {
		log.Fatal(err)
	}
	defer out.Close()

	file, err := d.Copy(context.Background(), out, "https://cdn.example.com/talk.mp4")
	if err != nil {
		_ = os.Remove(out.Name()) // It may hold part of the file.
		fmt.Println(err)
		return
	}
	fmt.Println(file.ContentType, "saved as", out.Name())
}

// A header that holds a key goes only to the hosts in Allow, and only over https.
func ExampleDownloader_header() {
	policy := safehttp.MediaPolicy()
	policy.Allow = []string{"files.example.com"}
	d := &media.Downloader{
		Transport: &safehttp.Transport{Policy: policy},
		Header:    http.Header{"Authorization": {"Bearer " + os.Getenv("FILES_TOKEN")}},
	}
	fmt.Println(d.Check("https://files.example.com/cat.png"))
	fmt.Println(d.Check("http://files.example.com/cat.png"))
	// Output:
	// <nil>
	// the URL must begin with https://
}

func ExampleDownloader_DownloadAll() {
	var d media.Downloader

	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	items := d.DownloadAll(ctx, []media.Link{
		{URL: "https://go.dev/images/favicon-gopher.png", Type: "image"},
		{URL: "https://cdn.example.com/missing.png", Type: "image"},
	})
	for _, item := range items {
		if item.Err != nil {
			fmt.Println(item.Placeholder, item.Err)
			continue
		}
		fmt.Println(item.File.ContentType, len(item.File.Data))
	}
}
