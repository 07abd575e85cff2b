package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pprofile"
)

// readOTLP writes each sample type as collapsed stacks, to TYPE.otlp.collapsed, and prints the
// attributes of the resources and of the dictionary as " KEY=VALUE". A bad index panics.
func readOTLP(path, rootKey string) error {
	bytes, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	profiles, err := (&pprofile.ProtoUnmarshaler{}).UnmarshalProfiles(bytes)
	if err != nil {
		return err
	}
	dictionary := profiles.Dictionary()
	if !startsWithZeroValues(dictionary) {
		return errors.New("a table of the dictionary does not start with a zero value")
	}
	for _, attribute := range dictionary.AttributeTable().All() {
		fmt.Printf(" %s=%s\n", text(dictionary, attribute.KeyStrindex()), attribute.Value().AsString())
	}

	lines := map[string][]string{}
	for _, resource := range profiles.ResourceProfiles().All() {
		for key, value := range resource.Resource().Attributes().All() {
			fmt.Printf(" %s=%s\n", key, value.AsString())
		}
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				name := text(dictionary, profile.SampleType().TypeStrindex())
				fmt.Printf(" %s.period=%d\n", name, profile.Period())
				fmt.Printf(" %s.start=%d\n", name, profile.Time().AsTime().Unix())
				fmt.Printf(" %s.duration=%d\n", name, profile.DurationNano())
				for _, sample := range profile.Samples().All() {
					lines[name] = append(lines[name], collapse(dictionary, sample, rootKey))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		contents := []byte(strings.Join(lines[name], ""))
		if err := os.WriteFile(name+".otlp.collapsed", contents, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func text(dictionary pprofile.ProfilesDictionary, index int32) string {
	return dictionary.StringTable().At(int(index))
}

func startsWithZeroValues(dictionary pprofile.ProfilesDictionary) bool {
	return text(dictionary, 0) == "" &&
		dictionary.MappingTable().At(0).Equal(pprofile.NewMapping()) &&
		dictionary.LocationTable().At(0).Equal(pprofile.NewLocation()) &&
		dictionary.FunctionTable().At(0).Equal(pprofile.NewFunction()) &&
		dictionary.LinkTable().At(0).Equal(pprofile.NewLink()) &&
		dictionary.AttributeTable().At(0).Equal(pprofile.NewKeyValueAndUnit()) &&
		dictionary.StackTable().At(0).Equal(pprofile.NewStack())
}

// collapse puts the sample's attribute rootKey first, in brackets.
func collapse(dictionary pprofile.ProfilesDictionary, sample pprofile.Sample, rootKey string) string {
	var frames []string
	for _, index := range dictionary.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
		for _, line := range dictionary.LocationTable().At(int(index)).Lines().All() {
			function := dictionary.FunctionTable().At(int(line.FunctionIndex()))
			frames = append(frames, text(dictionary, function.NameStrindex()))
		}
	}
	for _, index := range sample.AttributeIndices().All() {
		attribute := dictionary.AttributeTable().At(int(index))
		if text(dictionary, attribute.KeyStrindex()) == rootKey {
			frames = append(frames, "["+attribute.Value().Str()+"]")
		}
	}
	slices.Reverse(frames)
	return fmt.Sprintf("%s %d\n", strings.Join(frames, ";"), sample.Values().At(0))
}
