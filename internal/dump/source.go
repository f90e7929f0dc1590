package dump

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ulikunitz/xz"
)

// source is where a stream of bytes comes from.
type source struct {
	name string // for messages
	// place is its path from the argument down, through any archives, with slashes. Layouts are known by it.
	place   string
	layers  int  // of archives and compression around it
	lenient bool // an object that cannot be read is skipped with a warning
	// stray marks a file that was found in a folder or an archive, where no layout keeps objects.
	stray    bool
	fallback objectType // of objects that name no kind
}

const stdinName = "standard input"

func (r *reader) readPath(src source, stdin io.Reader) error {
	if src.name == "-" {
		src.name = stdinName
		return r.settle(src, r.readOpen(src, stdin))
	}
	f, err := os.Open(src.name)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	// The folders above what was named may show a layout too, as for one who has gone into a dump.
	absolute, _ := filepath.Abs(src.name)
	if info, err := f.Stat(); err == nil && info.IsDir() {
		src.place = path.Join(src.place, innermost(filepath.ToSlash(absolute)))
		return r.readFolder(src)
	}
	src.fallback = locate(filepath.ToSlash(absolute)).holds
	return r.settle(src, r.readOpen(src, f))
}

// settle names the file in a fault, which is a warning if there is more to read.
func (r *reader) settle(src source, err error) error {
	if _, named := errors.AsType[refusalError](err); err == nil || named {
		return err
	}
	if _, fatal := errors.AsType[fatalError](err); fatal || !src.lenient {
		return refusalError{fmt.Errorf("%s: %w", src.name, err)}
	}
	r.fault(src, err.Error()+"; the rest of this file was not read")
	return nil
}

// refusalError is an error that names its file and ends all reading.
type refusalError struct{ error }

// readOpen reads a file or a pipe.
func (r *reader) readOpen(src source, in io.Reader) error {
	if f, ok := in.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			r.packed += info.Size()
			if info.Size() > maxUnpacked {
				return errUnpacked
			}
			return r.readAny(src, io.NewSectionReader(f, 0, info.Size()))
		}
	}
	return r.readAny(src, tally{in, func(n int64) error {
		r.packed += n
		if r.packed > maxUnpacked {
			return errUnpacked
		}
		return nil
	}})
}

// readAny tells archives, compressed files and text apart by their first bytes.
func (r *reader) readAny(src source, in io.Reader) error {
	src.layers++
	if src.layers > maxLayers+1 {
		return errNested
	}
	file, _ := in.(*io.SectionReader)
	buffered := bufio.NewReader(in)
	head, err := buffered.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return damaged(err)
	}
	at := func(offset int, magic string) bool {
		return bytes.HasPrefix(head[min(offset, len(head)):], []byte(magic))
	}
	var unpacked io.Reader
	switch {
	case at(0, "\x1f\x8b"):
		unpacked, err = gzip.NewReader(buffered)
	case at(0, "\xfd7zXZ\x00"):
		unpacked, err = xz.NewReader(buffered)
	case at(0, "PK\x03\x04"), at(0, "PK\x05\x06"):
		return r.readZip(src, file, buffered)
	case at(257, "ustar\x00"), at(257, "ustar  \x00"):
		if file != nil {
			return r.readTar(src, io.NewSectionReader(file, 0, file.Size())) // which seeks past what is not wanted
		}
		return r.readTars(src, buffered)
	case at(0, "BZh9"), at(0, "\x28\xb5\x2f\xfd"), at(0, "7z\xbc\xaf"), at(0, "Rar!\x1a"):
		return errors.New("only tar, gzip, xz and zip can be read; unpack it first")
	case file != nil && file.Size() > maxFile:
		return errLargeFile
	default:
		return r.readText(src, buffered)
	}
	if err != nil {
		return damaged(err)
	}
	return r.readAny(src, tally{unpacked, r.unpack})
}

func damaged(err error) error {
	if _, fatal := errors.AsType[fatalError](err); fatal {
		return err
	}
	return fmt.Errorf("it is damaged or cut short (%w)", err)
}

// readFolder follows links to files but not to folders.
func (r *reader) readFolder(folder source) error {
	tree := os.DirFS(folder.name)
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			r.warn(fmt.Sprintf("%s: %v", filepath.Join(folder.name, name), err))
		case entry.IsDir() && ignored.MatchString("/"+name+"/"):
			return fs.SkipDir
		case !entry.IsDir():
			return r.readMember(folder, name, func(src source) error {
				if info, err := fs.Stat(tree, name); err == nil && !info.Mode().IsRegular() {
					return nil
				}
				f, err := tree.Open(name)
				if err != nil {
					return err
				}
				defer func() { _ = f.Close() }()
				return r.readOpen(src, f)
			})
		}
		return nil
	})
}

// readMember calls read for a file of a folder or an archive, if its name says that it may hold objects.
func (r *reader) readMember(parent source, name string, read func(source) error) error {
	r.files++
	if r.files > maxFiles {
		return r.settle(parent, errManyFiles)
	}
	name = path.Clean("/" + name)
	if ignored.MatchString(name) || !readable.MatchString(name) {
		return nil
	}
	src := source{
		name: filepath.Join(parent.name, clip(name)), place: parent.place + name, layers: parent.layers, lenient: true,
	}
	at := locate(src.place)
	r.noteLayout(at.layout, at.root)
	if at.skip {
		return nil
	}
	src.stray, src.fallback = at.layout == nil, at.holds
	return r.settle(src, read(src))
}

// readTars reads archives that follow one another. Going on to the end also has any checksum checked.
func (r *reader) readTars(src source, in *bufio.Reader) error {
	for {
		if err := r.readTar(src, in); err != nil {
			return err
		}
		b, err := in.ReadByte()
		for err == nil && b == 0 {
			b, err = in.ReadByte()
		}
		if err != nil {
			return r.endArchive(src, err)
		}
		_ = in.UnreadByte() // one has just been read
		if head, _ := in.Peek(262); len(head) < 262 || string(head[257:]) != "ustar" {
			return nil
		}
	}
}

func (r *reader) readTar(src source, in io.Reader) error {
	archive := tar.NewReader(in)
	for {
		h, err := archive.Next()
		if err != nil {
			return r.endArchive(src, err)
		}
		if h.Size > maxUnpacked {
			return errUnpacked
		}
		if h.Typeflag != tar.TypeReg {
			continue
		}
		err = r.readMember(src, h.Name, func(member source) error {
			if h.Size > maxFile {
				return errLargeFile
			}
			return r.readAny(member, archive)
		})
		if err != nil {
			return err
		}
	}
}

// endArchive keeps what came before a damaged part.
func (r *reader) endArchive(src source, err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	src.lenient = true
	return r.settle(src, damaged(err))
}

// readZip holds the archive in memory unless it is a file, since a zip's index is at its end.
func (r *reader) readZip(src source, file *io.SectionReader, stream io.Reader) error {
	if file == nil {
		all, err := io.ReadAll(io.LimitReader(stream, maxPipedZip+1))
		if err != nil {
			return err
		} else if len(all) > maxPipedZip {
			return errPipedZip
		}
		file = io.NewSectionReader(bytes.NewReader(all), 0, int64(len(all)))
	}
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return damaged(err)
	}
	for _, f := range archive.File {
		if !f.Mode().IsRegular() {
			continue
		}
		// PowerShell writes backslashes.
		err := r.readMember(src, strings.ReplaceAll(f.Name, `\`, "/"), func(member source) error {
			if f.UncompressedSize64 > maxFile {
				return errLargeFile
			}
			in, err := f.Open()
			if err != nil {
				return err
			}
			defer func() { _ = in.Close() }()
			return r.readAny(member, tally{in, r.unpack})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
