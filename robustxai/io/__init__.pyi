from .endpoint import Endpoint as Endpoint
from .inputs import table_for as table_for
from .models import load_model as load_model
from .tables import read_table as read_table
