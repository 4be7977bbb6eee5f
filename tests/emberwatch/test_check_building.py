def test_check_says_how_it_read_a_sheet_and_fails_on_its_mistakes(emberwatch, tmp_path):
    (tmp_path / "devices.csv").write_text("Device ID,Room,Level,Cable\na,Bank,L1,red\na,Grill,L1,red\n")
    (tmp_path / "site.toml").write_text('sites.north.devices = "devices.csv"')
    result = emberwatch("check", tmp_path / "site.toml", status=2)
    for expected in ("storey from 'level'", "not read: 'cable'", "L1: 2 rooms", "no node is listed in 'Grill'"):
        assert expected in result.stdout
    assert "is valid" not in result.stdout and "line 3: the node 'a' is also in line 2" in result.stderr


def test_check_finds_names_that_a_sample_spells_differently(emberwatch, tmp_path):
    settings = 'sites.South = {}\n[sites.north]\nrooms.Food-Court.profile = "kitchen"\nnodes.L1-07.interval_s = 5'
    (tmp_path / "site.toml").write_text(settings)
    rows = "2027-01-01T00:00:00Z,north,l1-7,food-court,21\n2027-01-01T00:00:00Z,south,b,bank,21\n"
    (tmp_path / "day.csv").write_text("time,site,node,room,temperature_c\n" + rows)
    said = emberwatch("check", tmp_path / "site.toml", "--sample", tmp_path / "day.csv", status=2).stderr
    assert "the room 'Food-Court', but the sample has 'food-court'" in said
    assert "the node 'L1-07', but the sample has 'l1-7'" in said and "the site 'South'" in said
