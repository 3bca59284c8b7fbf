package tests

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bprecovery/bprecovery/config"
)

// checkout is the repository's root.
const checkout = ".."

func readText(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// manualPage is a Markdown file, taken apart.
type manualPage struct {
	// path is from the checkout.
	path string
	// prose is all but the code blocks.
	prose  string
	blocks []codeBlock
}

type codeBlock struct{ language, text string }

var fencedBlock = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func readPage(t testing.TB, path string) manualPage {
	t.Helper()
	text := readText(t, checkout, path)
	page := manualPage{path: path, prose: fencedBlock.ReplaceAllString(text, "")}
	for _, match := range fencedBlock.FindAllStringSubmatch(text, -1) {
		page.blocks = append(page.blocks, codeBlock{match[2], strings.ReplaceAll("\n"+match[3], "\n"+match[1], "\n")[1:]})
	}
	return page
}

// in returns the text of the page's blocks in any of the languages.
func (p manualPage) in(languages ...string) (texts []string) {
	for _, block := range p.blocks {
		if slices.Contains(languages, block.language) {
			texts = append(texts, block.text)
		}
	}
	return texts
}

func manual(t testing.TB) (pages []manualPage) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, err := fs.Glob(os.DirFS(checkout), pattern)
		must(t, err)
		if len(paths) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, path := range paths {
			pages = append(pages, readPage(t, path))
		}
	}
	return pages
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// goSources returns the Go files of the checkout whose paths match.
func goSources(t testing.TB, pattern string) (sources []string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	must(t, fs.WalkDir(os.DirFS(checkout), ".", func(path string, _ fs.DirEntry, err error) error {
		if path == ".git" {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(path, ".go") && wanted.MatchString(path) {
			sources = append(sources, readText(t, checkout, path))
		}
		return err
	}))
	return sources
}

// anchors returns those that GitHub gives to the page's headings.
func (p manualPage) anchors() (anchors []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range captures(`(?m)^#+ (.*)$`, p.prose) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return anchors
}

func TestManualLinksResolve(t *testing.T) {
	t.Parallel()
	readme := readPage(t, "README.md").prose
	for _, page := range manual(t) {
		if strings.HasPrefix(page.path, "docs/") && !strings.Contains(readme, "]("+page.path+") |") {
			t.Errorf("the README's table lacks %s", page.path)
		}
		for _, link := range captures(`\]\(([^):]+)\)`, page.prose) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page.path
			if file != "" {
				target = filepath.Join(filepath.Dir(page.path), file)
			}
			if !exists(filepath.Join(checkout, target)) {
				t.Errorf("%s links to %s, which does not exist", page.path, link)
			} else if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
				t.Errorf("%s links to %s, which is no heading", page.path, link)
			}
		}
	}
}

func TestManualNamesTestsThatExist(t *testing.T) {
	t.Parallel()
	tests := strings.Join(goSources(t, `_test\.go$`), "")
	for _, page := range manual(t) {
		for _, name := range captures("`((?:Test|Benchmark)[A-Z]\\w+)`", page.prose) {
			if !strings.Contains(tests, "\nfunc "+name+"(") {
				t.Errorf("%s names %s, which does not exist", page.path, name)
			}
		}
	}
}

// A snippet is a run of lines from an example that is compiled and run. It may leave out the handling of errors.
func TestManualGoSnippetsComeFromExamples(t *testing.T) {
	t.Parallel()
	handling := regexp.MustCompile(`(?m)^\t+if err != nil \{\n.*\n\t+\}\n`)
	bare := func(code string) string {
		return strings.Join(strings.Fields(handling.ReplaceAllString(code, "")), " ")
	}
	examples := goSources(t, `^examples/|/example_test\.go$`)
	for _, page := range manual(t) {
		for _, snippet := range page.in("go") {
			if !slices.ContainsFunc(examples, func(source string) bool { return strings.Contains(bare(source), bare(snippet)) }) {
				t.Errorf("%s has Go code that is in no example:\n%s", page.path, snippet)
			}
		}
	}
}

func TestManualSettingsLoad(t *testing.T) {
	t.Parallel()
	for _, page := range manual(t) {
		for _, block := range page.blocks {
			file := "bprecovery.properties"
			switch {
			case block.language == "json" && !json.Valid([]byte(block.text)):
				t.Errorf("%s has a block that is not JSON:\n%s", page.path, block.text)
				continue
			case block.language == "dotenv":
				file = ".env"
			case block.language != "properties":
				continue
			case strings.HasPrefix(block.text, "bprecovery."):
				file = "customer_overrides.properties"
			}
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, file), []byte(block.text), 0o600))
			settings, err := config.Load(config.Inputs{Dir: dir})
			switch {
			case err != nil:
				t.Errorf("%s: %v, in:\n%s", page.path, err, block.text)
			case len(settings.Warnings) > 0:
				t.Errorf("%s: %v, in:\n%s", page.path, settings.Warnings, block.text)
			case !slices.ContainsFunc(settings.Values(), func(v config.Value) bool { return strings.HasPrefix(v.From, file) }):
				t.Errorf("%s has a block that sets nothing:\n%s", page.path, block.text)
			}
		}
	}
}

// A command within a sentence has no setting to run in, so only its name and flags are tried.
func TestManualAndCommandNameTheSameCommands(t *testing.T) {
	t.Parallel()
	p := newEmptyProject(t).offline()
	var mentions []string
	for _, page := range manual(t) {
		mentions = append(mentions, captures("`bprecovery ([a-z][^`]*)`", page.prose)...)
	}
	slices.Sort(mentions)
	for _, mention := range slices.Compact(mentions) {
		words := strings.Fields(mention)
		help := p.want(0, append(words, "--help")...).stdout
		if !strings.Contains(help, "bprecovery "+words[0]) || len(words) > 1 && strings.Contains(help, "[command]") {
			t.Errorf("`bprecovery %s` is no command", mention)
		}
	}
	reference := readPage(t, "docs/commands.md").prose
	for _, name := range captures(`(?m)^(\w+)\t`, p.want(0, "__complete", "").stdout) {
		if name != "help" && !regexp.MustCompile("`"+name+"[` ]").MatchString(reference) {
			t.Errorf("docs/commands.md lacks %s", name)
		}
	}
}
