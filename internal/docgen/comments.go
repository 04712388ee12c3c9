package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"waitgate/internal/setting"
	"waitgate/probes"
)

// comments is the doc comments of the project's types and fields, as package.Type and package.Type.Field.
type comments struct {
	byName map[string]string
	absent map[string]bool
}

func readComments(root string) (*comments, error) {
	docs := &comments{byName: map[string]string{}, absent: map[string]bool{}}
	return docs, fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.ParseComments)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			if types, ok := declaration.(*ast.GenDecl); ok && types.Tok == token.TYPE {
				docs.add(path.Join("waitgate", path.Dir(name)), types)
			}
		}
		return nil
	})
}

func (c *comments) add(packagePath string, types *ast.GenDecl) {
	for _, spec := range types.Specs {
		declared := spec.(*ast.TypeSpec)
		name := packagePath + "." + declared.Name.Name
		c.byName[name] = types.Doc.Text()
		structure, ok := declared.Type.(*ast.StructType)
		if !ok {
			continue
		}
		for _, field := range structure.Fields.List {
			for _, fieldName := range field.Names {
				c.byName[name+"."+fieldName.Name] = field.Doc.Text()
			}
		}
	}
}

func (c *comments) of(owner reflect.Type, member ...string) string {
	name := strings.Join(append([]string{owner.PkgPath(), owner.Name()}, member...), ".")
	if c.byName[name] == "" {
		c.absent[name] = true
	}
	return strings.Join(strings.Fields(c.byName[name]), " ")
}

func (c *comments) ofField(field setting.Field) string { return c.of(field.Owner, field.Name) }

// ofKind turns "xProbe passes when ..." into "Passes when ...".
func (c *comments) ofKind(kind probes.Kind) string {
	_, text, _ := strings.Cut(c.of(kindType(kind)), " ")
	return strings.ToUpper(text[:min(1, len(text))]) + text[min(1, len(text)):]
}

func kindType(kind probes.Kind) reflect.Type { return reflect.TypeOf(kind.New()).Elem() }

// missing reports the comments that were needed and are not there.
func (c *comments) missing() error {
	if len(c.absent) == 0 {
		return nil
	}
	return fmt.Errorf("these need a comment, which becomes their documentation: %s", strings.Join(slices.Sorted(maps.Keys(c.absent)), ", "))
}
