"""Parse the trees and linear terms of each library's fitted models into one common form."""
