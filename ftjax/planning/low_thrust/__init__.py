"""Electric propulsion: transfers of many revolutions, on burns that follow a table."""
