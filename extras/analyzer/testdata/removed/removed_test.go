package removed

import (
	"net/http"
	"testing"

	"github.com/jarcoal/httpmock"

	"github.com/safehttp/safehttp"
	"github.com/safehttp/safehttp/safehttptest"
)

func TestMocks(t *testing.T) {
	httpmock.ActivateNonDefault(NewService().client) // want `httpmock.ActivateNonDefault replaces the client's guard; put the mock beneath`
	httpmock.ActivateNonDefault(&http.Client{})

	guard.Client().Transport = httpmock.NewMockTransport() // want `removed`
	n := safehttptest.NewNetwork(t)
	n.Mock("api.example.com", httpmock.NewMockTransport())
	guard.Client().Transport = n.Transport(safehttp.Policy{})
}
