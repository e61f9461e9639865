from triage.prompt import fenced


def test_plain_text_is_kept():
    assert fenced("Printer is jammed") == "<ticket>Printer is jammed</ticket>"
