// Checks what Propylon signed and proved, using Go's checksum-database packages and none of Propylon's code.
// It reads a claim as JSON on stdin, and exits 1 with the reason if any part of it is false.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type claim struct {
	Key    string
	Leaves []string
	Trees  []struct {
		Note        string
		Inclusion   []tlog.RecordProof // Of each leaf.
		Consistency []tlog.TreeProof   // With each size from 1 up.
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var claimed claim
	check(json.NewDecoder(os.Stdin).Decode(&claimed))
	verifier := must(note.NewVerifier(claimed.Key))

	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	for seq, leaf := range claimed.Leaves {
		stored = append(stored, must(tlog.StoredHashes(int64(seq), []byte(leaf), reader))...)
	}

	proofs := 0
	for _, tree := range claimed.Trees {
		size := int64(len(tree.Inclusion))
		root := must(tlog.TreeHash(size, reader))
		signed := must(note.Open([]byte(tree.Note), note.VerifierList(verifier))).Text
		if want := fmt.Sprintf("%s\n%d\n%s\n", verifier.Name(), size, root); signed != want {
			log.Fatalf("signed %q, but the leaves give %q", signed, want)
		}
		for seq, proof := range tree.Inclusion {
			check(tlog.CheckRecord(proof, size, root, int64(seq), tlog.RecordHash([]byte(claimed.Leaves[seq]))))
			proofs++
		}
		for index, proof := range tree.Consistency {
			old := int64(index + 1)
			check(tlog.CheckTree(proof, size, root, old, must(tlog.TreeHash(old, reader))))
			proofs++
		}
	}
	fmt.Printf("%d checkpoints, %d proofs\n", len(claimed.Trees), proofs)
}
