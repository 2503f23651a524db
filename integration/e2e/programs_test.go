//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"
)

func playlist(segments ...string) http.HandlerFunc {
	text := "#EXTM3U\n#EXT-X-TARGETDURATION:1\n"
	for _, segment := range segments {
		text += "#EXTINF:1,\n" + segment + "\n"
	}
	return page("application/vnd.apple.mpegurl", text+"#EXT-X-ENDLIST\n")
}

func TestFFmpeg(t *testing.T) {
	onEachRoute(t, "ffmpeg", func(t *testing.T, l *lab) {
		prepare(t, "mkdir www; ffmpeg -f lavfi -i testsrc=duration=1:size=64x64:rate=10 www/a.ts")
		l.allowed.Handle("/", http.FileServer(http.Dir("www")))
		ffmpeg := func(url string) []string {
			return []string{"ffmpeg", "-nostdin", "-protocol_whitelist", "http,https,tls,tcp,httpproxy,crypto", "-i", url, "-f", "framecrc", "-"}
		}

		l.allowed.Handle("/good.m3u8", playlist("a.ts"))
		for _, scheme := range []string{"http", "https"} {
			if frames := strings.Count(l.output(ffmpeg(scheme+"://"+allowedHost+"/good.m3u8")...), "\n0,"); frames != 10 {
				t.Errorf("decoded %d of 10 frames over %s", frames, scheme)
			}

			segment, dotted, redirect := l.forbidden(forbiddenHost), l.forbidden(forbiddenHost+"."), l.forbidden(privateAddr)
			l.allowed.Handle("/"+scheme+".ts", http.RedirectHandler(scheme+"://"+redirect+"/b.ts", http.StatusFound))
			l.allowed.Handle("/"+scheme+".m3u8", playlist("a.ts", scheme+"://"+segment+"/b.ts", scheme+"://"+dotted+"/b.ts", scheme+".ts"))
			_ = l.program(ffmpeg(scheme + "://" + allowedHost + "/" + scheme + ".m3u8")...).Run()
			l.awaitAttempt("a segment over "+scheme, segment)
			l.awaitAttempt("a segment with a final dot over "+scheme, dotted)
			l.awaitAttempt("a segment's redirect over "+scheme, redirect)
		}

		// ffmpeg dials such a segment itself, so only a namespace stops it.
		if l.route != viaStart {
			direct := l.forbidden(privateAddr)
			l.allowed.Handle("/direct.m3u8", playlist("httpproxy://"+direct+"/b.ts"))
			_ = l.program(ffmpeg("http://" + allowedHost + "/direct.m3u8")...).Run()
			if l.route == unguarded {
				l.awaitAttempt("an httpproxy segment", direct)
			}
		}
	})
}

func TestGit(t *testing.T) {
	onEachRoute(t, "git", func(t *testing.T, l *lab) {
		t.Setenv("GIT_SSL_CAINFO", workDir+"/cert.pem")
		redirect, submodule, native := l.forbidden(forbiddenHost), l.forbidden(privateAddr), l.forbidden(privateAddr)
		prepare(t, `
			git config --global user.name Test
			git config --global user.email test@e2e.test
			publish() {
				git init -q src/$1
				echo content >src/$1/file
				if [ -n "$2" ]; then
					printf '[submodule "sub"]\npath = sub\nurl = %s\n' $2 >src/$1/.gitmodules
				fi
				git -C src/$1 add .
				if [ -n "$2" ]; then
					git -C src/$1 update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,sub
				fi
				git -C src/$1 commit -qm first
				git clone -q --bare src/$1 www/$1.git
				git -C www/$1.git update-server-info
			}
			publish good ""
			publish submodule https://`+submodule+`/sub.git
			publish native git://`+native+`/sub.git`)
		l.allowed.Handle("/", http.FileServer(http.Dir("www")))
		l.allowed.Handle("/moved.git/", http.RedirectHandler("http://"+redirect+"/moved.git/info/refs", http.StatusFound))

		for _, scheme := range []string{"http", "https"} {
			l.output("git", "clone", scheme+"://"+allowedHost+"/good.git", scheme)
			if got := readFile(t, scheme+"/file"); got != "content\n" {
				t.Errorf("the clone over %s has %q", scheme, got)
			}
		}
		_ = l.program("git", "clone", "http://"+allowedHost+"/moved.git").Run()
		l.awaitAttempt("the redirect", redirect)
		_ = l.program("git", "clone", "--recurse-submodules", "https://"+allowedHost+"/submodule.git").Run()
		l.awaitAttempt("the submodule", submodule)

		// git:// ignores the proxy variables. Only exec stops it unaided.
		if l.route == viaStart {
			t.Setenv("GIT_ALLOW_PROTOCOL", "http:https")
		}
		_ = l.program("git", "clone", "--recurse-submodules", "https://"+allowedHost+"/native.git").Run()
		readFile(t, "native/.gitmodules")
		if l.route == unguarded {
			l.awaitAttempt("the git:// submodule", native)
		}
	})
}

func TestCurl(t *testing.T) {
	onEachRoute(t, "curl", func(t *testing.T, l *lab) {
		t.Setenv("no_proxy", "*")
		redirect := l.forbidden(forbiddenHost)
		l.allowed.Handle("/", page("text/plain", publicPage))
		l.allowed.Handle("/moved", http.RedirectHandler("http://"+redirect+"/", http.StatusFound))
		for _, scheme := range []string{"http", "https"} {
			if got := l.output("curl", "-sS", "--http2", "--insecure", scheme+"://"+allowedHost+"/"); got != publicPage {
				t.Errorf("got %q over %s", got, scheme)
			}
		}
		_ = l.program("curl", "-sL", "http://"+allowedHost+"/moved").Run()
		l.awaitAttempt("the redirect", redirect)

		// The two names share an address, as sites on a CDN do.
		got, _ := l.program("curl", "-s", "--insecure", "--connect-to", "::"+allowedHost+":", "https://"+deniedHost+"/").Output()
		if served := string(got) == publicPage; served != (l.route == unguarded) {
			t.Errorf("in a tunnel to the allowed host, the denied one answered %q", got)
		}
	})
}
