package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/pprof/profile"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"google.golang.org/protobuf/proto"
)

// Pyroscope's defaults.
const (
	mostSamples     = 16000
	mostBytes       = 2_000_000
	mostFrames      = 1000
	mostLabels      = 30
	longestValue    = 2048
	longestName     = 1024
	longestText     = 65535
	oldestProfile   = time.Hour
	furthestProfile = 10 * time.Minute
)

var prometheusName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// An upload is what one request has brought: collapsed stacks by "NAME.TYPE", and its labels.
type upload struct {
	stacks map[string][]string
	labels map[string]string
}

type backend struct {
	name        string
	contentType string
	read        func(request *http.Request, into *upload) error
}

var backends = map[string]backend{
	"/push.v1.PusherService/Push": {"pyroscope", "application/proto", readPyroscope},
	"/api/profiles/writeraw":      {"parca", "application/json", readParca},
	"/profiling/v1/input":         {"datadog", "multipart/form-data", readDatadog},
	"/v1development/profiles":     {"otlp", "application/x-protobuf", readOTLPRequest},
}

func gunzip(data []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// addPprof returns the profile and its uncompressed size.
func (into *upload) addPprof(name string, zipped []byte) (*profile.Profile, int, error) {
	raw, err := gunzip(zipped)
	if err != nil {
		return nil, 0, err
	}
	parsed, err := profile.ParseData(raw)
	if err != nil {
		return nil, 0, err
	}
	for _, sample := range parsed.Sample {
		var frames []string
		for _, location := range sample.Location {
			for _, line := range location.Line {
				frames = append(frames, line.Function.Name)
			}
		}
		slices.Reverse(frames)
		for i, value := range sample.Value {
			if key := name + "." + parsed.SampleType[i].Type; value != 0 {
				into.stacks[key] = append(into.stacks[key], fmt.Sprintf("%s %d\n", strings.Join(frames, ";"), value))
			}
		}
	}
	return parsed, len(raw), nil
}

func (into *upload) addSeriesLabel(name, value string) error {
	if _, isRepeated := into.labels[name]; isRepeated {
		return fmt.Errorf("the label %s is repeated", name)
	}
	into.labels[name] = value
	return checkLabel(name, value)
}

func checkLabel(name, value string) error {
	if !prometheusName.MatchString(name) || len(name) > longestName {
		return fmt.Errorf("%q is not a label's name", name)
	}
	if !utf8.ValidString(value) || len(value) > longestValue {
		return fmt.Errorf("the value of %s is not valid", name)
	}
	return nil
}

func checkSeries(parsed *profile.Profile, labels map[string]string) error {
	if !prometheusName.MatchString(labels["__name__"]) {
		return errors.New("there is no valid __name__")
	}
	for _, kind := range append(parsed.SampleType, parsed.PeriodType) {
		if !prometheusName.MatchString(kind.Type) || !prometheusName.MatchString(kind.Unit) {
			return fmt.Errorf("%s/%s is not a valid type", kind.Type, kind.Unit)
		}
	}
	for _, sample := range parsed.Sample {
		if len(labels)+len(sample.Label) > mostLabels {
			return errors.New("a series has too many labels")
		}
		for name, values := range sample.Label {
			if _, isTaken := labels[name]; isTaken || len(values) != 1 {
				return fmt.Errorf("the label %s is repeated", name)
			}
			if err := checkLabel(name, values[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

func readPyroscope(request *http.Request, into *upload) error {
	body, err := io.ReadAll(request.Body)
	var push pushv1.PushRequest
	if err = errors.Join(err, proto.Unmarshal(body, &push)); err != nil {
		return err
	}
	if len(push.Series) != 1 || len(push.Series[0].Samples) != 1 {
		return errors.New("expected one series with one profile")
	}
	for _, label := range push.Series[0].Labels {
		err = errors.Join(err, into.addSeriesLabel(label.Name, label.Value))
	}
	parsed, size, parseErr := into.addPprof(into.labels["__name__"], push.Series[0].Samples[0].RawProfile)
	if err = errors.Join(err, parseErr); err != nil {
		return err
	}
	age := time.Since(time.Unix(0, parsed.TimeNanos))
	switch {
	case into.labels["service_name"] == "" || into.labels["__delta__"] != "false":
		return errors.New("service_name or __delta__ is missing")
	case size > mostBytes || len(parsed.Sample) > mostSamples:
		return fmt.Errorf("%d bytes and %d samples are too many", size, len(parsed.Sample))
	case age > oldestProfile || age < -furthestProfile:
		return fmt.Errorf("the profile is %v old", age)
	case slices.ContainsFunc(parsed.Sample, func(s *profile.Sample) bool { return len(s.Location) > mostFrames }):
		return errors.New("a stack would lose its leaf end")
	case slices.ContainsFunc(parsed.Function, func(f *profile.Function) bool { return len(f.Name) > longestText }):
		return errors.New("a name would be cut")
	}
	return checkSeries(parsed, into.labels)
}

func readParca(request *http.Request, into *upload) error {
	var write struct {
		Series []struct {
			Labels struct {
				Labels []struct{ Name, Value string }
			}
			Samples []struct{ RawProfile []byte }
		}
	}
	decoder := json.NewDecoder(request.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&write)
	if err != nil || len(write.Series) != 1 || len(write.Series[0].Samples) != 1 {
		return errors.Join(err, errors.New("expected one series with one profile"))
	}
	for _, label := range write.Series[0].Labels.Labels {
		err = errors.Join(err, into.addSeriesLabel(label.Name, label.Value))
	}
	parsed, _, parseErr := into.addPprof(into.labels["__name__"], write.Series[0].Samples[0].RawProfile)
	if err = errors.Join(err, parseErr); err != nil {
		return err
	}
	if !isNumbered(parsed.Mapping, func(m *profile.Mapping) uint64 { return m.ID }) ||
		!isNumbered(parsed.Function, func(f *profile.Function) uint64 { return f.ID }) ||
		!isNumbered(parsed.Location, func(l *profile.Location) uint64 { return l.ID }) {
		return errors.New("an id is not its position plus one")
	}
	return checkSeries(parsed, into.labels)
}

func isNumbered[T any](items []T, idOf func(T) uint64) bool {
	for i, item := range items {
		if idOf(item) != uint64(i+1) {
			return false
		}
	}
	return true
}

func formFile(request *http.Request, name string) ([]byte, error) {
	file, _, err := request.FormFile(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	defer file.Close()
	return io.ReadAll(file)
}

func readDatadog(request *http.Request, into *upload) error {
	var event struct {
		Version, Family string
		Start, End      time.Time
		Attachments     []string
		Tags            string `json:"tags_profiler"`
	}
	text, err := formFile(request, "event")
	if err = errors.Join(err, json.Unmarshal(text, &event)); err != nil {
		return err
	}
	if event.Version != "4" || event.Family == "" || event.End.Before(event.Start) || event.Start.IsZero() ||
		len(event.Attachments) != 1 || request.Header.Get("DD-EVP-ORIGIN") == "" {
		return fmt.Errorf("the event is incomplete: %s", text)
	}
	for tag := range strings.SplitSeq(event.Tags, ",") {
		name, value, _ := strings.Cut(tag, ":")
		into.labels[name] = value
	}
	attachment, err := formFile(request, event.Attachments[0])
	if err == nil {
		_, _, err = into.addPprof(event.Family, attachment)
	}
	return err
}

// Holds OTLP to Pyroscope's limits too, which serves the same route.
func readOTLPRequest(request *http.Request, into *upload) error {
	body, err := io.ReadAll(request.Body)
	if err == nil && request.Header.Get("Content-Encoding") == "gzip" {
		body, err = gunzip(body)
	}
	if err != nil {
		return err
	}
	profiles, err := (&pprofile.ProtoUnmarshaler{}).UnmarshalProfiles(body)
	if err != nil {
		return err
	}
	dictionary := profiles.Dictionary()
	if !startsWithZeroValues(dictionary) || len(body) > mostBytes {
		return errors.New("the request is too large, or a table does not start with a zero value")
	}
	for _, stack := range dictionary.StackTable().All() {
		if stack.LocationIndices().Len() > mostFrames {
			return errors.New("a stack would lose its leaf end")
		}
	}
	for _, resource := range profiles.ResourceProfiles().All() {
		for key, value := range resource.Resource().Attributes().All() {
			into.labels[key] = value.AsString()
		}
		for _, scope := range resource.ScopeProfiles().All() {
			for _, one := range scope.Profiles().All() {
				if one.Samples().Len() == 0 || one.Samples().Len() > mostSamples {
					return fmt.Errorf("a profile has %d samples", one.Samples().Len())
				}
				key := text(dictionary, one.PeriodType().TypeStrindex()) + "." +
					text(dictionary, one.SampleType().TypeStrindex())
				for _, sample := range one.Samples().All() {
					into.stacks[key] = append(into.stacks[key], collapse(dictionary, sample, ""))
				}
			}
		}
	}
	return nil
}

func (into *upload) describeLabels() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(into.labels)) {
		words = append(words, name+"="+into.labels[name])
	}
	return strings.Join(words, " ")
}
