package rest

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"cherry-autoscaler/internal/cherry"

	"github.com/segmentio/encoding/json"
	"github.com/shopspring/decimal"
)

// errGarbled stands in for the decoder's error, which would quote the body.
var errGarbled = errors.New("the reply is not the JSON that was expected")

// number is a JSON number, or a string that holds one.
type number float64

func (n *number) UnmarshalJSON(data []byte) error {
	text := string(bytes.Trim(data, `"`))
	if text == "null" || text == "" {
		return nil
	}
	value, err := strconv.ParseFloat(text, 64)
	*n = number(value)
	return err
}

// tags reads the empty array that some backends write for an empty map.
type tags map[string]string

func (t *tags) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return nil
	}
	return json.Unmarshal(data, (*map[string]string)(t))
}

type wireID struct {
	ID number `json:"id"`
}

func (w wireID) id() int { return int(w.ID) }

type wireServer struct {
	wireID
	Hostname string `json:"hostname"`
	State    string `json:"state"`
	Status   string `json:"status"`
	Tags     tags   `json:"tags"`
	Spot     bool   `json:"spot_instance"`
	Project  wireID `json:"project"`
	Region   struct {
		Slug string `json:"slug"`
	} `json:"region"`
	Image struct {
		Slug string `json:"slug"`
	} `json:"deployed_image"`
	Plan struct {
		Slug  string    `json:"slug"`
		Type  string    `json:"type"`
		Specs wireSpecs `json:"specs"`
	} `json:"plan"`
	Pricing struct {
		Unit      string              `json:"unit"`
		UnitPrice decimal.NullDecimal `json:"unit_price"`
	} `json:"pricing"`
	Addresses []struct {
		Address string `json:"address"`
		Type    string `json:"type"`
	} `json:"ip_addresses"`
	Created     string `json:"created_at"`
	Termination string `json:"termination_date"`
}

func decodeServer(body []byte) (cherry.Server, error) {
	var w wireServer
	if json.Unmarshal(body, &w) != nil || w.id() == 0 {
		return cherry.Server{}, errGarbled
	}
	return w.server(), nil
}

func (w *wireServer) server() cherry.Server {
	s := cherry.Server{
		ID: w.id(), Project: w.Project.id(), Hostname: w.Hostname, Stage: stageOf(w.State, w.Status), Tags: w.Tags,
		Plan: w.Plan.Slug, Hardware: w.Plan.Specs.hardware(w.Plan.Type), Region: w.Region.Slug, Spot: w.Spot,
		Image: w.Image.Slug, Created: parseTime(w.Created), Termination: parseTime(w.Termination),
		Prepaid:    !w.Spot && isFixedTerm(w.Pricing.Unit),
		Unreadable: w.Hostname == "" && w.State == "" && w.Status == "" && w.Tags == nil,
	}
	if s.Prepaid {
		s.Monthly = monthlyPrice(w.Pricing.Unit, w.Pricing.UnitPrice)
	} else {
		s.Rate = price(w.Pricing.UnitPrice)
	}
	for _, ip := range w.Addresses {
		// A floating address moves between servers, so it identifies none.
		if ip.Address != "" && ip.Type != "floating-ip" {
			s.IPs = append(s.IPs, ip.Address)
		}
	}
	return s
}

// parseTime gives zero for the API's ways of saying "unset": None, nothing, and a date in 1970.
func parseTime(text string) time.Time {
	if at, err := time.Parse(time.RFC3339, text); err == nil && at.Year() > 1970 {
		return at
	}
	return time.Time{}
}

type wireSpecs struct {
	CPUs struct {
		Count   number `json:"count"`
		Cores   number `json:"cores"`
		Threads number `json:"threads"`
	} `json:"cpus"`
	Memory struct {
		Total number `json:"total"`
		Unit  string `json:"unit"`
	} `json:"memory"`
	Storage []struct {
		Size number `json:"size"`
		Unit string `json:"unit"`
	} `json:"storage"`
}

func (w wireSpecs) hardware(planType string) cherry.Hardware {
	h := cherry.Hardware{
		Type: planType, CPUs: int64(max(w.CPUs.Cores, w.CPUs.Threads)), Sockets: int64(w.CPUs.Count), ThreadsKnown: w.CPUs.Threads > 0,
		Memory: toBytes(w.Memory.Total, w.Memory.Unit),
	}
	if len(w.Storage) > 0 {
		h.Disk = toBytes(w.Storage[0].Size, w.Storage[0].Unit)
	}
	return h
}

func toBytes(size number, unit string) int64 {
	switch strings.ToUpper(unit) {
	case "MB":
		return int64(size * 1e6)
	case "TB":
		return int64(size * 1e12)
	}
	return int64(size * 1e9)
}

type wirePlan struct {
	wireID
	Slug    string    `json:"slug"`
	Name    string    `json:"name"`
	Type    string    `json:"type"`
	Specs   wireSpecs `json:"specs"`
	Pricing []struct {
		Unit     string              `json:"unit"`
		Price    decimal.NullDecimal `json:"price"`
		Currency string              `json:"currency"`
	} `json:"pricing"`
	Regions []struct {
		wireID
		Slug      string  `json:"slug"`
		Name      string  `json:"name"`
		Stock     *number `json:"stock_qty"`
		SpotStock *number `json:"spot_qty"`
	} `json:"available_regions"`
	Software []struct {
		Image struct {
			Slug string `json:"slug"`
		} `json:"image"`
	} `json:"softwares"`
}

func (w wirePlan) plan() cherry.Plan {
	p := cherry.Plan{ID: w.id(), Slug: w.Slug, Name: w.Name, Hardware: w.Specs.hardware(w.Type)}
	for _, entry := range w.Pricing {
		switch strings.ToLower(entry.Unit) {
		case "hourly":
			p.Hourly = price(entry.Price)
			p.Currency = entry.Currency
		case "spot hourly":
			p.SpotHourly = price(entry.Price)
			p.Currency = cmp.Or(p.Currency, entry.Currency)
		case "monthly":
			p.Monthly = price(entry.Price)
			p.Currency = cmp.Or(p.Currency, entry.Currency)
		}
	}
	for _, r := range w.Regions {
		p.Regions = append(p.Regions, cherry.Region{
			ID: r.id(), Slug: cmp.Or(r.Slug, r.Name), Name: r.Name, Stock: count(r.Stock), SpotStock: count(r.SpotStock),
		})
	}
	for _, software := range w.Software {
		if software.Image.Slug != "" {
			p.Images = append(p.Images, software.Image.Slug)
		}
	}
	return p
}

func count(n *number) *int {
	if n == nil {
		return nil
	}
	return new(max(0, int(*n)))
}

func stageOf(state, status string) cherry.Stage {
	state = strings.ToLower(state)
	status = strings.ToLower(status)
	switch {
	case state == "terminating" || state == "terminated" || status == "terminating" || status == "terminated":
		return cherry.Terminating
	case status == "failed deployment":
		return cherry.Failed
	case state == "active" || state == "inactive":
		return cherry.Running
	}
	return cherry.Creating
}
