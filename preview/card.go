package preview

// A Card describes a link. It is plain data, and any field but URL may be empty.
//
// Its text is valid UTF-8 on one line, with no control characters. Text that is
// too long is cut, and then ends in "…". Its URLs are absolute, are http or
// https, have no userinfo, and pass [safehttp.Transport.CheckURL].
type Card struct {
	// URL is where the link led, after any redirects.
	URL string `json:"url"`
	// CanonicalURL is the address that the page claims for itself. It may name
	// any site, so show URL as the link's destination.
	CanonicalURL string `json:"canonical_url,omitempty"`
	// ContentType is the media type without its parameters, such as "text/html".
	ContentType string `json:"content_type,omitempty"`

	// Title has at most 300 characters. For a file, it is the file's name.
	Title string `json:"title,omitempty"`
	// Description has at most 1,000 characters.
	Description string `json:"description,omitempty"`
	// SiteName and Author have at most 200 characters each.
	SiteName string `json:"site_name,omitempty"`
	Author   string `json:"author,omitempty"`

	// ImageURL is the page's picture. For a link to an image, it is URL.
	ImageURL string `json:"image_url,omitempty"`
	// IconURL is the icon that the page declares. /favicon.ico is not guessed.
	IconURL string `json:"icon_url,omitempty"`
}

const (
	maxTitleChars       = 300
	maxDescriptionChars = 1000
	maxNameChars        = 200

	// maxValueBytes is more than any text or URL on a card can have.
	maxValueBytes = 16 << 10
)
