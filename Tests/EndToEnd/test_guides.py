"""Each guide in docs/, from nothing to working, by its own commands."""

import re

import browsers
import pytest
from guides import Machine, blocks
from harness import REPOSITORY, eventually, make_certificate


@pytest.fixture
def machine(tmp_path):
    made = []
    yield lambda host: made.append(Machine(host, tmp_path)) or made[-1]
    for each in made:
        each.close()


def test_a_school(lan, machine, tmp_path):
    (host,) = lan.hosts(1)
    box = machine(host)
    output = "".join(box.run(block) for block in blocks("school"))
    assert "No problems." in output and "phones may not" not in output
    assert (tmp_path / "7b.html").read_text().count("<svg") == 3

    lan.join()
    (tmp_path / "mina.pass").write_text((tmp_path / "7b.passes").read_text().split()[2])
    link = box.run("eightway invite school/class-7b --key-file mina.pass").split()[0]
    with browsers.chromium(tmp_path / "phone") as tab:
        tab.join(link)
        eventually(lambda: "Good morning" in tab.texts("body")[0], tab.dump)


def test_a_field_team(lan, machine, tmp_path):
    hosts = lan.hosts(3)
    places = dict(
        zip(["the first box", "the second box", "a laptop"], map(machine, hosts), strict=True)
    )
    *setup, read, ban = blocks("field-team")
    output = "".join(places[re.match("# On (.*)", block)[1]].run(block) for block in setup)
    assert '"host1" is in reach' in output and "No problems." in output
    assert "nobody heard" not in output
    assert "The north bridge is out" in eventually(lambda: places["a laptop"].run(read))
    assert (tmp_path / "inbox/survey.txt").read_text() == "km 14: washed away\n"

    places["a laptop"].run(ban.replace("PASS-ID", re.findall(r"pass has the ID (\w+)", output)[1]))
    for box in hosts[:2]:
        join = f"eightway peer field/north --key-file ben.pass --relay {box.address} || true"
        eventually(lambda join=join: "banned" in places["a laptop"].run(join))


def test_a_web_app(lan, here, machine, tmp_path):
    lan.join()
    box = machine(here)
    make_certificate(tmp_path, "hall.test")
    box.run(
        "mkdir /etc/ssl/hall; cp *.pem /etc/ssl/hall; sed -i '$a 127.0.0.1 hall.test' /etc/hosts"
    )
    write, serve, proxy = (
        block.replace("hall.example", "hall.test") for block in blocks("web-app")
    )
    with browsers.chromium(tmp_path / "phone") as tab:
        asked = []
        for script in [write + serve, proxy]:
            output = box.run(script)
            tab.open(re.search(r"^https://\S+/app/\S+", output, re.M)[0])
            eventually(lambda: tab.find("input").is_enabled(), tab.dump)
            asked.append(f"<b>Why {len(asked)}?")
            tab.find("input").send_keys(asked[-1] + "\n")
            tab.shows("li", *asked)
        assert "https://hall.test/ takes browsers" in output
        assert tab.driver.current_url.startswith("https://hall.test/app/")


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        plain = [re.sub(r"\]\(.*?\)|[^\w\- ]", "", heading) for heading in headings]
        return [heading.lower().replace(" ", "-") for heading in plain]

    for page in [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]:
        prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )
