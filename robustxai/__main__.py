from robustxai.cli import app

app(prog_name="robustxai")
