package release

// A Basis names the published release that a build continued from. With it, publishing can tell
// that the channel has moved on since. Games do not read it.
type Basis struct {
	Channel string `json:"channel"`

	// Indexes is that release's [Head.IndexTags].
	Indexes []Tag `json:"indexes"`

	// Exposes names that release's locked bundles whose content the build may have in the open.
	Exposes []string `json:"exposes,omitempty"`
}

// IndexTags returns the tag of each index that the head names, those of its rollout included.
func (h *Head) IndexTags() (tags []Tag) {
	for _, r := range h.AllRanges() {
		tags = append(tags, TagOf(r.SHA256))
	}
	return tags
}
