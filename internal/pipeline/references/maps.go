package references

import (
	"regexp"
	"slices"
	"strings"
)

func (c *collector) tiledElement(e element) {
	switch e.Name.Local {
	case "tileset", "image":
		c.add(Ref{}, e.attribute("source"))
	case "object":
		c.add(Ref{}, e.attribute("template"))
	case "property", "item":
		if e.attribute("type").value == "file" {
			c.add(Ref{Custom: true}, e.attribute("value"))
		}
	}
}

var hasExtension = regexp.MustCompile(`^[^\n]+\.[A-Za-z][A-Za-z0-9]*$`)

func (c *collector) tiledObject(o object) {
	if len(o.under) == 0 {
		c.Level = o.first("type") != "tileset" && o.first("type") != "template" && (c.Level || o.first("tiledversion") != "")
	}
	// Old versions of Tiled also have "tileproperties".
	at := slices.IndexFunc(o.under, func(key string) bool { return strings.HasSuffix(key, "properties") })
	// A list's item has only a type and a value. A class may have members of those names among others.
	isClass := at < len(o.under)-1 && (o.first("type") == "" || o.texts["value"] == nil || len(o.all) > 2)
	switch {
	case at < 0:
		c.add(Ref{}, slices.Concat(o.texts["source"], o.texts["image"], o.texts["template"])...)
	case !isClass && o.first("type") == "file":
		c.add(Ref{Custom: true}, o.texts["value"]...)
	case isClass:
		// The members of a class have any names, and only Tiled's project file has their
		// types. So a member is taken for a file if there is a file of that name.
		for _, member := range o.all {
			if hasExtension.MatchString(member.value) {
				c.add(Ref{Custom: true, IfMissing: Ignore}, member)
			}
		}
	}
}

// isTemplate tells Tiled's object template, which has no version in it, from other JSON.
func isTemplate(data []byte) (found bool) {
	_ = readJSON(data, func(o object) { found = len(o.under) == 0 && o.first("type") == "template" })
	return found
}

func (c *collector) ldtkObject(o object) {
	switch {
	case strings.Contains(o.first("__type"), "FilePath"):
		c.add(Ref{Custom: true}, o.texts["__value"]...)
	case slices.Contains(o.under, "externalEnums"):
		// The project holds a copy, and the original is often the game's code.
	default:
		c.add(Ref{}, slices.Concat(o.texts["relPath"], o.texts["externalRelPath"], o.texts["bgRelPath"], o.texts["__tilesetRelPath"])...)
	}
}
