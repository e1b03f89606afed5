# Lay this over minimal.yaml. Neither cap deletes a server.
maxHourlySpend: "10.00"
maxMonthlySpend: "3000"
# Gives back every server that is not needed, at the price of longer waits.
headroom: None
