package index_test

import (
	"fmt"
	"log"

	"github.com/satchel/satchel/index"
)

func ExampleResolver_Explain() {
	x, err := index.Parse([]byte(`[{"concept": "logo", "concrete-asset": [
		{"lang": "en", "quality": "high", "asset": "/en/high/logo.png"},
		{"lang": "fr", "quality": "low",  "asset": "/fr/low/logo.png"},
		{"lang": "de", "quality": "high", "asset": "/de/high/logo.png"},
	]}]`))
	if err != nil {
		log.Fatal(err)
	}
	r, err := x.For(index.Profile{Language: "fr-CA", Quality: "high"})
	if err != nil {
		log.Fatal(err)
	}
	e, err := r.Explain("logo")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(e)
	// Output:
	// logo for language=fr-CA, quality=high
	//   chosen    language=fr, quality=low: fr-CA falls back to fr, and quality steps from high to low
	//             /fr/low/logo.png
	//   fallback  language=en, quality=high: en is the default language
	//             /en/high/logo.png
	//   unsuited  language=de, quality=high: the languages to try are fr-CA, fr, fr-FR, en, en-US
}
