// SPDX-License-Identifier: LGPL-2.1-or-later

// Command otlp_receiver runs the OpenTelemetry Collector's OTLP receiver over HTTP, and prints each
// sample that it accepts as a line of JSON. It ends when its standard input does.
//
// usage: otlp_receiver HOST:PORT MAX_REQUEST_BYTES
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"strconv"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

type printedSample struct {
	Resource   map[string]any `json:"resource"`
	Attributes map[string]any `json:"attributes"`
	Type       string         `json:"type"`
	Period     int64          `json:"period"`
	Values     []int64        `json:"values"`
	Stack      []string       `json:"stack"`
}

func functionNames(tables pprofile.ProfilesDictionary, sample pprofile.Sample) (names []string) {
	for _, location := range tables.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
		for _, line := range tables.LocationTable().At(int(location)).Lines().All() {
			function := tables.FunctionTable().At(int(line.FunctionIndex()))
			names = append(names, tables.StringTable().At(int(function.NameStrindex())))
		}
	}
	return names
}

func printProfile(tables pprofile.ProfilesDictionary, resource map[string]any, profile pprofile.Profile) error {
	texts, kind := tables.StringTable(), profile.SampleType()
	for _, sample := range profile.Samples().All() {
		attributes := map[string]any{}
		for _, index := range sample.AttributeIndices().All() {
			attribute := tables.AttributeTable().At(int(index))
			attributes[texts.At(int(attribute.KeyStrindex()))] = attribute.Value().AsRaw()
		}
		err := json.NewEncoder(os.Stdout).Encode(printedSample{
			Resource:   resource,
			Attributes: attributes,
			Type:       texts.At(int(kind.TypeStrindex())) + "/" + texts.At(int(kind.UnitStrindex())),
			Period:     profile.Period(),
			Values:     sample.Values().AsRaw(),
			Stack:      functionNames(tables, sample),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func printRequest(_ context.Context, request pprofile.Profiles) error {
	for _, resource := range request.ResourceProfiles().All() {
		for _, scope := range resource.ScopeProfiles().All() {
			for _, profile := range scope.Profiles().All() {
				labels := resource.Resource().Attributes().AsRaw()
				if err := printProfile(request.Dictionary(), labels, profile); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	limit, err := strconv.Atoi(os.Args[2])
	check(err)
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{
		"protocols::http::endpoint":              os.Args[1],
		"protocols::http::max_request_body_size": limit,
	}).Unmarshal(config))

	printer, err := xconsumer.NewProfiles(printRequest)
	check(err)
	ctx := context.Background()
	receiver, err := factory.CreateProfiles(ctx, receivertest.NewNopSettings(factory.Type()), config, printer)
	check(err)
	check(receiver.Start(ctx, componenttest.NewNopHost()))
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
	check(receiver.Shutdown(ctx))
}
