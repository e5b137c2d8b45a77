"""The HTML report, in headless Chromium."""

import os
import shutil
import sys
import time

import pytest
from onnx import TensorProto, helper
from selenium import webdriver
from selenium.webdriver.common.by import By
from support.verifying import command, converted, network, save

from convert import convert_file, verify_model

NASTY = ["<script>document.title = 'run'</script>", 'a"b', "<img src=x onerror=alert(1)>", "</td>{{ 7 * 7 }}&amp;"]
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (chromium and driver):
        is_required = os.environ.get("CI") and sys.platform == "linux"
        (pytest.fail if is_required else pytest.skip)("chromium and chromedriver are not both on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in ("--headless", "--window-size=1200,900", "--disable-sync", *QUIET.split(), *as_root):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def shown_rows(browser):
    rows = "[...document.querySelectorAll('#nodes tbody tr')].filter((row) => row.offsetHeight)"
    return browser.execute_script(f"return {rows}.map((row) => [...row.cells].map((cell) => cell.innerText.trim()))")


def search(browser, text):
    box = browser.find_element(By.ID, "search")
    box.clear()
    box.send_keys(text)
    return shown_rows(browser)


def test_names_stay_text_and_nothing_is_loaded(browser, tmp_path):
    model = network()
    for node, name in zip(model.graph.node, NASTY, strict=False):
        node.name = name
    model.graph.input[0].name = model.graph.node[0].input[0] = NASTY[2]
    source = save(model, tmp_path / "a&amp;b.onnx")
    assert command(source, tmp_path / "out.mlpackage", "--report", tmp_path / "page.html").exit_code == 0
    browser.get((tmp_path / "page.html").as_uri())
    assert browser.title == "a&amp;b.onnx → out.mlpackage"
    assert [row[1] for row in shown_rows(browser)[:4]] == NASTY
    assert NASTY[2] in browser.find_element(By.ID, "interface").text
    assert f"{NASTY[2]!r} is renamed" in browser.find_element(By.ID, "warnings").text
    assert browser.find_element(By.ID, "verdict").text.startswith("Passed")
    assert [row[1:4] for row in search(browser, 'A"B')] == [['a"b', "Tanh", "tanh"]]
    assert len(browser.find_elements(By.CSS_SELECTOR, "script, img, link, [src], [href]")) == 1
    assert browser.execute_script("return performance.getEntriesByType('resource')") == browser.get_log("browser") == []


def test_a_fault_in_two_files(browser, tmp_path):
    target = converted(network("kernel"), tmp_path / "target", "mlmodel")
    verify_model(save(network(), tmp_path / "in.onnx"), target, report=tmp_path / "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    assert "first divergence: node 'second'" in browser.find_element(By.ID, "verdict").text
    heights = [float(dot.get_attribute("cy")) for dot in browser.find_elements(By.CSS_SELECTOR, "#plot circle")]
    assert min(heights[:2]) > max(heights[2:]) + 100
    browser.find_element(By.ID, "only-bad").click()
    assert shown_rows(browser)[0][1:4] == ["second", "Conv", "convolution"]


def test_five_thousand_nodes(browser, tmp_path):
    nodes = [helper.make_node(("Sin", "Exp")[i % 2], [f"t{i}"], [f"t{i + 1}"], f"step_{i}") for i in range(5000)]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [512])] for name in ("t0", "t5000")]
    model = helper.make_model(
        helper.make_graph(nodes, "g", *ends), ir_version=10, opset_imports=[helper.make_opsetid("", 18)]
    )
    convert_file(save(model, tmp_path / "in.onnx"), tmp_path / "out.mlmodel", report=tmp_path / "page.html")
    start = time.monotonic()
    browser.get((tmp_path / "page.html").as_uri())
    assert browser.find_element(By.ID, "count").text == "1\N{EN DASH}100 of 5000"
    browser.find_element(By.ID, "next").click()
    assert [row[0] for row in shown_rows(browser)] == list(map(str, range(101, 201)))
    assert [row[1:3] for row in search(browser, "step_4999")] == [["step_4999", "Exp"]]
    browser.find_element(By.ID, "plot").click()
    assert abs(int(browser.find_element(By.CSS_SELECTOR, "tr.chosen td").text) - 2500) < 300
    assert time.monotonic() - start < 20  # about 2 s on an idle machine
