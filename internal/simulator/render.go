package simulator

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// Replies are written as text, apart from the client's types, so that a slip in those cannot cancel out.

var projectJSON = fmt.Sprintf(`{"id":%d,"name":"simulated","bgp":{"enabled":false,"local_asn":0},"href":"/projects/%[1]d"}`, Project)

const stamp = "2006-01-02T15:04:05-07:00"

func quote(text string) string {
	data, _ := json.Marshal(text) // A string cannot fail to encode.
	return string(data)
}

func (s *State) renderTeam() []byte {
	_, bill := s.Bill()
	return fmt.Appendf(nil, `{"id":%d,"name":"simulated","credit":{"account":{"currency":%q},"promo":{"remaining":%s,"usage":%s,"currency":%[2]q},`+
		`"resources":{"pricing":{"price":%[5]s,"unit_price":0,"taxed":true,"currency":%[2]q,"unit":"Hourly"}}}}`,
		Team, Currency, decimal.NewFromInt(1000).Sub(bill), bill, s.Spend())
}

func regionFields(slug string) string {
	id := slices.Index(Regions, slug) + 1
	return fmt.Sprintf(`"id":%d,"name":%q,"slug":%q,"region_iso_2":%q,"href":"/regions/%[1]d",`+
		`"bgp":{"hosts":["192.0.2.122","192.0.2.123"],"asn":64496},"location":"\u0160imulated location"`, id, slug[3:], slug, slug[:2])
}

func (s *State) planFields(p *Plan) string {
	threads := ""
	if s.Quirks.Threads {
		threads = fmt.Sprintf(`"threads":%d,`, p.CPUs)
	}
	disk, unit := p.DiskGB, "GB"
	if disk%1000 == 0 {
		disk, unit = disk/1000, "TB"
	}
	return fmt.Sprintf(`"id":%d,"href":"/plans/%s","name":"Plan %[2]s","slug":%[2]q,"title":"Plan %[2]s","type":%[3]q,"category":"simulated",`+
		`"specs":{"cpus":{"count":1,"name":"CPU","cores":%[4]d,%[5]s"frequency":4.3,"unit":"GHz"},"memory":{"count":1,"total":%[6]d,"unit":"GB","name":"%[6]dGB"},`+
		`"storage":[{"count":2,"name":"NVMe","size":%[7]d,"unit":%[8]q,"type":"NVME"}],"nics":{"name":"3Gbps"},"bandwidth":{"name":"100TB"}}`,
		1000+slices.Index(s.Plans, p), p.Slug, p.Type, p.Cores, threads, p.MemoryGB, disk, unit)
}

func priceJSON(id int, unit string, price decimal.Decimal) string {
	return fmt.Sprintf(`{"id":%d,"unit":%q,"price":%s,"currency":%q,"taxed":true}`, id, unit, price, Currency)
}

func (s *State) renderPlan(index int) []byte {
	p := s.Plans[index]
	prices := []string{priceJSON(3, "Monthly", p.Monthly())}
	if !p.Hourly.IsZero() {
		prices = append(prices, priceJSON(37, "Hourly", p.Hourly))
	}
	if !p.SpotHourly.IsZero() {
		prices = append(prices, priceJSON(38, "Spot hourly", p.SpotHourly))
	}
	var regions, images []string
	for _, slug := range slices.Sorted(maps.Keys(p.Stock)) {
		stock := fmt.Sprintf(`,"stock_qty":%d,"spot_qty":%d`, p.Stock[slug]+s.Quirks.FalseStock, p.SpotStock[slug]+s.Quirks.FalseStock)
		if s.Quirks.HideStock {
			stock = ""
		}
		regions = append(regions, "{"+regionFields(slug)+stock+"}")
	}
	for _, slug := range Images {
		images = append(images, fmt.Sprintf(`{"image":{"name":%q,"slug":%[1]q}}`, slug))
	}
	return fmt.Appendf(nil, `{%s,"pricing":[%s],"available_regions":[%s],"softwares":[%s]}`,
		s.planFields(p), strings.Join(prices, ","), strings.Join(regions, ","), strings.Join(images, ","))
}

// rendering caches a server's reply for as long as what it shows stays the same.
type rendering struct {
	state, status, hostname, image string
	tags                           map[string]string
	hours                          int64
	reclaim                        time.Time
	prepaid                        bool
	json                           []byte
}

func (s *State) stage(m *Machine) (state, status string) {
	now := time.Now()
	switch {
	case !m.Live() && now.Sub(m.Deleted) < s.Quirks.Terminating:
		return "terminating", "deployed"
	case m.Fate == StaysPending || now.Sub(m.Created) < m.Plan.Deploy/30:
		if s.Quirks.LooseJSON {
			return "Allocating", ""
		}
		return "pending", ""
	case m.Fate == FailsToDeploy && now.Sub(m.Created) >= m.Plan.Deploy/2:
		return "provisioning", "failed deployment"
	case now.Before(m.Booted):
		return "provisioning", "deploying"
	}
	return "active", "deployed"
}

func (s *State) renderServer(m *Machine) []byte {
	now := rendering{hostname: m.Hostname, image: m.Image, tags: m.Tags, hours: m.Hours(), reclaim: m.Reclaim, prepaid: m.Prepaid}
	now.state, now.status = s.stage(m)
	m.Shown = m.Shown || (now.status != "" && m.Live())
	if time.Since(m.Created) < s.Quirks.TagLag {
		now.tags = nil
	}
	if old := m.rendered; old.state != now.state || old.status != now.status || old.hostname != now.hostname || old.image != now.image ||
		old.hours != now.hours || old.reclaim != now.reclaim || old.prepaid != now.prepaid || !maps.Equal(old.tags, now.tags) {
		now.tags = maps.Clone(now.tags)
		now.json = s.writeServer(m, now)
		m.rendered = now
	}
	return m.rendered.json
}

func (s *State) createdAt(m *Machine) string {
	if s.Quirks.ZonelessTimes {
		return m.Created.UTC().Format(time.DateTime)
	}
	return m.Created.UTC().Format(stamp)
}

func (s *State) priceUnit(m *Machine) string {
	switch {
	case m.Prepaid:
		return "1 month"
	case m.Spot && s.Quirks.SpotUnit:
		return "Spot"
	}
	return "Hours"
}

func (s *State) writeServer(m *Machine, r rendering) []byte {
	id, tags, termination := strconv.Itoa(m.ID), []byte("{}"), "None"
	if s.Quirks.LooseJSON {
		id, tags = quote(id), []byte("[]")
	}
	if len(r.tags) > 0 {
		tags, _ = json.Marshal(r.tags) // Strings cannot fail to encode.
	}
	if !m.Reclaim.IsZero() && !s.Quirks.SilentReclaim {
		termination = m.Reclaim.UTC().Format(stamp)
	}
	region := "{" + regionFields(m.Region) + "}"
	common := fmt.Sprintf(`"id":%s,"name":"Plan %s","href":"/servers/%d","hostname":%s,"username":"root","password":%q,"spot_instance":%t,`+
		`"bmc":{"password":%[5]q,"ip":"192.0.2.123","allowed_ip":"192.0.2.123","expires":"2026-06-08T13:23:59+00:00","user":"kuser"},`+
		`"region":%[7]s,"state":%[8]q,"software":{"addons":[]},"tags":%[9]s,"termination_date":%[10]q,"upgradable":false,"created_at":%[11]q,`+
		`"traffic_used_bytes":80245,"network":"on","project":%[12]s,"os_raid_level":"Raid 1","os_disk":"NVMe 1TB","bandwidth_speed_mbps":{"limit":3000,"maximum":3000}`,
		id, m.Plan.Slug, m.ID, quote(m.Hostname), Password, m.Spot, region, r.state, tags, termination, s.createdAt(m), projectJSON)

	var addresses []string
	for _, a := range [][2]string{{m.PublicIP(), "primary-ip"}, {m.PrivateIP(), "private-ip"}} {
		copies := ""
		if !s.Quirks.Slim {
			copies = fmt.Sprintf(`,"region":%s,"assigned_to":{%s},"targeted_to":{%[2]s},"project":%[3]s,"ddos_scrubbing":false,"tags":{},`+
				`"dns_resolvers":["10.100.0.53","10.100.0.54"],"ptr_record":%[4]q`, region, common, projectJSON, strings.Repeat("a.", 680)+"example")
		}
		if r.status != "" { // A pending server has no address yet.
			addresses = append(addresses, fmt.Sprintf(`{"id":"ip-%s","address":%[1]q,"address_family":4,"cidr":"%[1]s/24","type":%[2]q%[3]s}`, a[0], a[1], copies))
		}
	}
	unitPrice, quantity := m.Price(), r.hours
	if m.Prepaid {
		unitPrice, quantity = m.Plan.Monthly(), 1
	}
	status := ""
	if r.status != "" {
		status = `,"status":` + quote(r.status)
	}
	return fmt.Appendf(nil, `{%s%s,"image":%q,"deployed_image":{"name":%[3]q,"slug":%[3]q},"plan":{%[4]s,"pricing":[%[5]s]},`+
		`"pricing":{"id":37,"currency":%[6]q,"unit":%[7]q,"unit_price":%[8]s,"taxed":true,"price":%[9]s,"quantity":%[10]d},"ip_addresses":[%[11]s],"ssh_keys":[]}`,
		common, status, m.Image, s.planFields(m.Plan), priceJSON(37, "Hourly", m.Plan.Hourly),
		Currency, s.priceUnit(m), unitPrice.Round(2), unitPrice.Mul(decimal.NewFromInt(quantity)), quantity, strings.Join(addresses, ","))
}
