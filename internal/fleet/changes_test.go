package fleet

import (
	"go/ast"
	"go/parser"
	"go/token"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cherry-autoscaler/internal/lifecycle"
)

// changeKinds reads the kinds' names from their declaration, so that one added at its end is not missed.
func changeKinds(t *testing.T) (names []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "../lifecycle/action.go", nil, 0)
	require.NoError(t, err)
	for _, decl := range file.Decls {
		block, ok := decl.(*ast.GenDecl)
		if !ok || block.Tok != token.CONST {
			continue
		}
		if kind, ok := block.Specs[0].(*ast.ValueSpec).Type.(*ast.Ident); ok && kind.Name == "ChangeKind" {
			for _, spec := range block.Specs {
				names = append(names, spec.(*ast.ValueSpec).Names[0].Name)
			}
		}
	}
	return names
}

func TestEveryKindOfChangeIsCarriedOut(t *testing.T) {
	names := changeKinds(t)
	assert.Len(t, changes, len(names))
	for kind, name := range names {
		assert.NotNil(t, changes[lifecycle.ChangeKind(kind)], name)
	}
}
